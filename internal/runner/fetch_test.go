package runner

import (
	"slices"
	"testing"
)

func TestFindGitSources(t *testing.T) {
	for _, c := range []struct {
		source  string
		isLocal bool
		refs    []string
	}{
		{"git::file:///work/infra//modules/a?ref=v1", true, []string{"v1"}},
		{"git::../..//modules/a?depth=1&ref=release/1", true, []string{"release/1"}},
		{"git::${get_repo_root()}//modules/a?ref=${local.version}", true, []string{"*"}},
		{"${get_repo_root()}/.git//modules/a?ref=v1", true, []string{"v1"}},
		{"${include.root.locals.base}//a?ref=v2", false, []string{"v2"}},
		{"git::https://host/modules.git?ref=v1", false, nil},
		{"git@host:acme/modules.git?ref=v1", false, nil},
		{"../modules/a", false, nil},
	} {
		actual := findGitSources(`source = "` + c.source + `"`)
		if actual.hasLocalAddress != c.isLocal || !slices.Equal(actual.refs, c.refs) {
			t.Errorf("%s: %+v, expected local %v and refs %q", c.source, actual, c.isLocal, c.refs)
		}
	}
}
