package auditor

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"time"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/audit"
	"github.com/sluice-ci/sluice/internal/checkout"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/origin"
	"github.com/sluice-ci/sluice/internal/runner"
	"github.com/sluice-ci/sluice/ops/spec"
)

// projectTimeout limits the time for reading one project, so that an unresponsive forge does not block the others.
const projectTimeout = 10 * time.Minute

// GetProjectName returns the name of project in audit entries and report paths. That is normally the project's
// identity. If the identity is a URL and origin has a user name or credentials, the name is only its HOST/PATH.
//
// Entry IDs are derived from the name, so it must not change between releases.
func GetProjectName(project *checkout.Project) string {
	identity := project.GetIdentity()
	address, err := url.Parse(identity)
	if err == nil && address.Host != "" && (address.User != nil || len(project.OriginSecrets) > 0) {
		return address.Hostname() + address.Path
	}
	return identity
}

// readProjects reads the session's own project and the projects that its sluice.yml lists. The session's project is
// skipped if it lists other projects and has no ledger. A project has no ledger if it lacks an origin or a gated Op. An
// error from reading a project is stored in that project's Errors.
func readProjects(ctx context.Context, session *runner.Session) []*audit.Project {
	var projects []*audit.Project
	addProject := func(project *checkout.Project, read func(context.Context, *audit.Project) error) {
		audited := audit.NewProject(GetProjectName(project), project.Prefix)
		if slices.ContainsFunc(projects, func(other *audit.Project) bool { return other.Title() == audited.Title() }) {
			return
		}
		session.Logf("reading %s", audited.Title())
		ctx, cancel := context.WithTimeout(ctx, projectTimeout)
		defer cancel()
		if err := read(ctx, audited); err != nil {
			audited.Errors = append(audited.Errors, session.Masks.Redact(cmp.Or(ctx.Err(), err).Error()))
		}
		projects = append(projects, audited)
	}

	local := session.Project
	hasLedger := local.Origin != "" && slices.ContainsFunc(local.Spec.ListOps(), spec.Op.IsGated)
	if hasLedger || len(local.Spec.Projects) == 0 {
		addProject(local, projectReader{session, local, local.Spec.Reports}.readProject)
	}
	for _, listed := range local.Spec.Projects {
		unopened := &checkout.Project{Origin: listed.URL, Prefix: path.Clean(listed.Dir)}
		addProject(unopened, func(ctx context.Context, audited *audit.Project) error {
			return readRemoteProject(ctx, session, listed, audited)
		})
	}
	return projects
}

// projectReader reads one project, which is the session's own or a remote one.
type projectReader struct {
	session *runner.Session
	project *checkout.Project
	// reports is the bucket to which the project's watches upload.
	reports spec.Reports
}

// readProject reads the ledger, the watch results and the roots of r.project into audited. After an error, audited
// still has everything that could be read.
func (r projectReader) readProject(ctx context.Context, audited *audit.Project) error {
	history, err := ledger.ReadCommitHistory(ctx, r.project.Repo)
	if err != nil {
		return err
	}
	audited.DeriveEntries(history, getCommitURLPrefix(r.project))
	watches, watchErr := r.readWatches(ctx, audited.Name)
	for _, watch := range watches {
		audited.WatchedAt = max(audited.WatchedAt, watch.At)
	}
	roots, err := r.readRoots(ctx, history.Current, watches)
	audited.Roots = append(audited.Roots, roots...)
	if err != nil {
		return fmt.Errorf("reading the project's roots: %w", err)
	}
	return watchErr
}

// getCommitURLPrefix returns the prefix to which a commit ID is appended to form the URL of that commit's web page. It
// returns "" if the origin of project is not on a forge.
func getCommitURLPrefix(project *checkout.Project) string {
	remote, err := origin.Parse(project.Origin)
	if err != nil {
		return ""
	}
	page := url.URL{Scheme: remote.Scheme, Host: remote.Host, Path: "/" + remote.Repository + "/commit/"}
	if project.ForgeKind == forge.GitLab {
		page.Path = "/" + remote.Repository + "/-/commit/"
	}
	return page.String()
}

// readWatches returns the result of the last watch of each state, from the report index of projectName.
func (r projectReader) readWatches(ctx context.Context, projectName string) (map[string]audit.Watch, error) {
	if r.reports.Bucket == "" {
		return nil, nil
	}
	bucket, err := r.session.OpenReportBucket(ctx, r.reports)
	if err != nil {
		return nil, err
	}
	indexPath := audit.GetIndexPath(projectName)
	content, err := bucket.Get(ctx, indexPath)
	if err != nil {
		return nil, fmt.Errorf("reading the project's drift reports: %w", err)
	}
	index, err := audit.ParseIndex(content)
	if err != nil {
		return nil, fmt.Errorf("reading the project's drift reports: %s: %w", bucket.GetLocation(indexPath), err)
	}
	return index.Watched, nil
}
