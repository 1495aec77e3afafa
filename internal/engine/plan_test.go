package engine

import "testing"

func TestExtractJSONFromHookOutput(t *testing.T) {
	const outputs = "{\n  \"id\": {\n    \"sensitive\": false,\n    \"value\": {\n    }\n  }\n}"
	for _, expected := range []string{`{"format_version":"1.2"}`, "{}", outputs} {
		stdout := "before\n{\"hook\":1}\n" + expected + "\nafter\n"
		actual, err := extractJSON("show", commandResult{stdout: []byte(stdout)})
		assertEqual(t, err, nil)
		assertEqual(t, string(actual), expected)
	}
}

func TestExtractPlanTextRemovesProgress(t *testing.T) {
	const diff = "Changes to Outputs:\n  + o = 1\n"
	const stdout = "a.b: Refreshing state...\n\n" + diff + "Releasing state lock. This may take a few moments...\n"
	assertEqual(t, extractPlanText(stdout), diff)
}

func TestCheckPlanComplete(t *testing.T) {
	for _, test := range []struct {
		planJSON                 string
		allowPartial, isAccepted bool
	}{
		{`{}`, false, true},
		{`{"complete": false}`, false, false},
		{`{"complete": false}`, true, true},
		{`{"errored": true}`, true, false},
		{`{`, true, false},
	} {
		err := checkPlanComplete([]byte(test.planJSON), commandResult{}, test.allowPartial)
		if (err == nil) != test.isAccepted {
			t.Errorf("%+v: checkPlanComplete returned %v", test, err)
		}
	}
}
