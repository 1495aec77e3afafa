package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/audit"
	"github.com/sluice-ci/sluice/internal/oidc"
	"github.com/sluice-ci/sluice/internal/testutil/doctest"
	"github.com/sluice-ci/sluice/internal/testutil/forgetest"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/result"
	"github.com/sluice-ci/sluice/ops/spec"
)

const auditedProject = "127.0.0.1/" + forgetest.Repository

// requireValid validates JSON documents against the published schema schemaName.
func (s *scenario) requireValid(schemaName string, documents ...string) {
	s.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	schema := compiler.MustCompile("../schema/" + schemaName)
	for _, document := range documents {
		var value any
		s.decodeJSON(document, &value)
		if err := schema.Validate(value); err != nil {
			s.Fatalf("%v in:\n%s", err, document)
		}
	}
}

// parseAuditEntries validates and decodes the content of an audit.jsonl.
func (s *scenario) parseAuditEntries(auditLog string) []audit.Entry {
	s.Helper()
	lines := slices.Collect(strings.Lines(auditLog))
	s.requireValid("audit.schema.json", lines...)
	entries := make([]audit.Entry, len(lines))
	for i, line := range lines {
		s.decodeJSON(line, &entries[i])
	}
	return entries
}

func (s *scenario) getObject(store *testenv.S3, path string) string {
	s.Helper()
	status, body := store.SendRequest(http.MethodGet, path, nil)
	if status != http.StatusOK {
		s.Fatalf("GET %s: %d %s", path, status, body)
	}
	return string(body)
}

func (s *scenario) runAudit(dir string, env []string, exitCode int, flags ...string) result.Audit {
	s.Helper()
	var report result.Audit
	s.decodeOutput(s.runSluice(dir, env, exitCode, append([]string{"audit", "--json"}, flags...)...), &report)
	return report
}

// listRootStatuses returns "NAME STATUS" for each root of project.
func listRootStatuses(project *result.AuditProject) []string {
	var statuses []string
	for _, root := range project.Roots {
		statuses = append(statuses, root.Name+" "+root.Status)
	}
	return statuses
}

const auditHistorySettings = `reports: {bucket: s3://reports/acme, endpoint: %q}
policy: {dirs: policy, overriders: second-reviewer}
roots: [{dir: "*", inputs: []}] # The file that dns reads simulates a cloud, so it is not an input.
ops:
  plan: {kind: plan, trigger: {pull_request: main}}
  apply: {kind: apply, trigger: {push: main}}
  drift: {kind: watch}
  audit: {kind: audit}
`

// createAuditHistory creates a ledger through real runs, and leaves one root in each status.
func (s *scenario) createAuditHistory(store *testenv.S3) {
	// The apply of db fails until fixedFile exists, and dns drifts when driftFile exists.
	fixedFile, driftFile := filepath.Join(s.stateDir, "fixed"), filepath.Join(s.stateDir, "drifted")
	newRoot := func(name, value, secondResourceBody string) files {
		return s.newRootWith(name, value, "resource \"terraform_data\" \"y\" {\n"+secondResourceBody+"\n}\n")
	}
	approveRequest := func() { s.runAsUser(s.Reviewer, exitOK, "approve", "apply") }
	s.initRepository(fmt.Sprintf(auditHistorySettings, store.URL), denyPublicPolicy)

	// A reviewed apply.
	pull := s.openAndPlanPullRequest("first", newRoot("dns", "v1", fmt.Sprintf("input = fileexists(%q)", driftFile)))
	s.ApprovePullRequest(s.Reviewer, pull.Number)
	s.runOp(s.squashAndCreateJob(pull), "apply", exitOK)

	// A request that is approved, revoked, approved again, and then refused because the plan changed.
	s.mergeUnreviewed("db", newRoot("db", "v1", ""))
	approveRequest()
	s.runAsUser(s.SecondReviewer, exitOK,
		"revoke", "apply", "--approver=second-reviewer", "--reason=not during the sale")
	approveRequest()
	provisioner := fmt.Sprintf("provisioner \"local-exec\" { command = \"test -e %s\" }", fixedFile)
	pull = s.openPullRequest("changed", newRoot("db", "v2", provisioner))
	s.runOp(s.squashAndCreateJob(pull), "apply", exitRefused)

	// An apply that fails, and is run again on the same commit.
	approveRequest()
	s.runApply(exitFailed)
	s.writeFile(fixedFile, "")
	s.runApply(exitWaiting)
	approveRequest()
	s.runApply(exitOK)

	// A policy denial that is overridden.
	pull = s.openAndPlanPullRequest("public", s.newRoot("cdn", "public"))
	s.ApprovePullRequest(s.Reviewer, pull.Number)
	s.runOp(s.squashAndCreateJob(pull), "apply", exitFailed)
	s.runAsUser(s.SecondReviewer, exitOK, "override", "apply", "cdn", "--reason", "public on purpose")
	s.runApply(exitOK)

	// The remaining statuses: waiting, failed, out of date and drifted.
	s.pushToMain(mergeFiles(s.newRoot("app", "v1"), newRoot("queue", "v1", "input = var.undeclared")))
	s.runApply(exitFailed)
	s.pushToMain(s.newRoot("search", "v1"))
	s.writeFile(driftFile, "")
	s.runOp(s.NewDispatchJob("drift"), "drift", exitFailed)
	// A drift check of an edited checkout does not change that finding.
	clone := s.checkout.Clone()
	clone.WriteFiles(newRoot("dns", "v1", "input = false"))
	s.runSluice(clone.Dir, nil, exitOK, "run", "drift", "--root", "dns")
}

// summarizeAuditEntries returns a numbered line for each entry. #N refers to the entry of its approval.
func summarizeAuditEntries(entries []audit.Entry) []string {
	var lines []string
	for i, entry := range entries {
		line := fmt.Sprint(i+1, " ", entry.Kind, " ", entry.Result, " ", entry.Detail.Roots, " ", entry.Who)
		if approvalID := entry.Detail.Approval; approvalID != "" {
			isApproval := func(other audit.Entry) bool { return other.ID == approvalID }
			line += fmt.Sprint(" #", 1+slices.IndexFunc(entries, isApproval))
		}
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

var expectedAuditHistory = []string{
	"1 settings in-force []",
	"2 approval review [] reviewer",
	"3 apply-started started [dns] reviewer #2",
	"4 apply applied [dns] reviewer #2",
	"5 approval-requested waiting [db]",
	"6 approval comment [db] reviewer",
	"7 approval-revoked revoked [db] second-reviewer #6",
	"8 approval-requested waiting [db]",
	"9 approval comment [db] reviewer",
	"10 refused changed-after-approval [db] reviewer",
	"11 approval-requested waiting [db]",
	"12 approval comment [db] reviewer",
	"13 apply-started started [db] reviewer #12",
	"14 apply failed [db] reviewer #12",
	"15 approval-requested waiting [db]",
	"16 approval comment [db] reviewer",
	"17 apply-started started [db] reviewer #16",
	"18 apply applied [db] reviewer #16",
	"19 override-requested denied [cdn]",
	"20 override comment [cdn] second-reviewer",
	"21 approval review [] reviewer",
	"22 apply-started started [cdn] reviewer #21",
	"23 apply applied [cdn] reviewer #21",
	"24 refused plan-failed [queue]",
	"25 approval-requested waiting [app]",
}

func TestAuditOfCompleteHistory(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		testenv.RequireTool(t.T, "conftest")
		store := testenv.StartMinIO(t.T)
		store.CreateBucket("reports")
		t.createAuditHistory(store)

		job := t.NewDispatchJob("audit")
		if log := t.runInJob(job, exitOK, "run", "audit").String(); strings.Contains(log, "X-Amz") {
			t.Errorf("the job's log has a signed link:\n%s", log)
		}
		auditLog := t.getObject(store, "/reports/acme/audit.jsonl")
		t.requireEqual(t.readFile(filepath.Join(job.Dir, "sluice-audit", "audit.jsonl")), auditLog)
		entries := t.parseAuditEntries(auditLog)
		for _, entry := range entries {
			t.requireEqual(entry.Evidence.URL, t.URL+"/"+forgetest.Repository+"/commit/"+entry.Evidence.Commit)
		}
		t.requireEqual(summarizeAuditEntries(entries), expectedAuditHistory)
		t.requireEqual(entries[17].Digest, entries[15].Digest)
		t.requireEqual(entries[9].Detail.ApprovedDigest, string(entries[8].Digest))
		t.requireEqual(entries[22].Detail.Overrides, []string{entries[19].ID})
		t.requireEqual(entries[19].Detail.PlanDigest, entries[22].Detail.PlanDigest)
		t.checkDocumentedQueries(auditLog)

		// Another clone, with no earlier audit and no bucket, builds the same log.
		clone := t.checkout.Clone()
		clone.WriteFiles(t.newConfigFile(planAndApplyOps))
		t.runAudit(clone.Dir, nil, exitOK)
		t.requireEqual(t.readFile(filepath.Join(clone.Dir, "sluice-audit", "audit.jsonl")), auditLog)

		dir := t.checkout.Dir
		t.requireValid("audit-summary.schema.json", t.getObject(store, "/reports/acme/audit.json"))
		repeated := t.runAudit(dir, nil, exitOK, "--link=1m")
		t.requireEqual(repeated.Added, 0)
		t.requireEqual(listRootStatuses(repeated.Projects[0]),
			[]string{"app waiting", "cdn current", "db current", "dns drifted", "queue failed", "search owed"})
		t.checkAuditPages(repeated.Links)

		// --check writes nothing, and a drift finding ends when its root changes.
		t.runApply(exitFailed)
		t.requireEqual(t.runAudit(dir, nil, exitFailed, "--check").Problems[0].Kind, "missing")
		t.requireEqual(t.getObject(store, "/reports/acme/audit.jsonl"), auditLog)
		t.pushToMain(t.newRoot("dns", "v2"))
		t.requireContains(fmt.Sprint(listRootStatuses(t.runAudit(dir, nil, exitOK).Projects[0])), "dns owed")
		t.runAudit(dir, nil, exitOK, "--check")
	})
}

// checkDocumentedQueries runs the jq commands of docs/audit.md on auditLog.
func (s *scenario) checkDocumentedQueries(auditLog string) {
	testenv.RequireTool(s.T, "jq")
	// Sluice would not write this entry. It is for the query that finds nothing in a valid log.
	const forgedEntry = `{"kind":"apply","result":"applied","what":"forged","detail":{"gate":"approved"}}`
	auditLog = strings.NewReplacer(auditedProject, "github.com/acme/network", "wave-1", "wave-2").Replace(auditLog)
	dir := s.TempDir()
	s.writeFile(filepath.Join(dir, "audit.jsonl"), auditLog+forgedEntry)
	var outputs []string
	var lineCounts []int
	for line := range strings.Lines(doctest.LoadPage(s.T, "..", "docs/audit.md").Text) {
		if strings.HasPrefix(line, "jq ") {
			output := testenv.RunTool(s.T, dir, testenv.NewEnv(s.T), "sh", "-ec", line)
			outputs = append(outputs, output)
			lineCounts = append(lineCounts, strings.Count(output, "\n")+1)
		}
	}
	s.requireEqual(lineCounts, []int{6, 1, 3, 20, 1})
	s.requireContains(outputs[0], "\treviewer\treview", "\twave-2\tsha256:")
	s.requireContains(outputs[1], "\tcdn\tsecond-reviewer\tmain.deny\tpublic on purpose")
	s.requireContains(outputs[2], "\tchanged-after-approval\thttp", "\tfailed\thttp", "\tplan-failed\thttp")
	s.requireContains(outputs[3], `"kind":"approval-revoked","who":"second-reviewer"`)
	s.requireEqual(outputs[4], "forged")
}

// checkAuditPages opens the two HTML pages in a browser through their signed links.
func (s *scenario) checkAuditPages(signedLinks []string) {
	const expandDB = `[...document.querySelectorAll("details")].some(d => d.open = d.dataset.root == '["db"]')`
	tab := testenv.StartBrowser(s.T)
	for i, page := range []struct{ name, text string }{{"audit", "not during the sale"}, {"estate", "1 to update"}} {
		address := tab.Open(signedLinks[i])
		testenv.Eval[bool](tab, expandDB)
		s.requireContains(testenv.Eval[string](tab, `document.body.innerText`), page.text)
		for device, width := range map[string]int64{"desktop": 1280, "phone": 390} {
			for _, scheme := range []string{"light", "dark"} {
				tab.RunActions(chromedp.EmulateViewport(width, 800))
				tab.SetColorScheme(scheme)
				tab.TakeScreenshot(page.name + "-" + device + "-" + scheme)
			}
		}
		s.requireEqual(append(tab.ListRequests(), tab.ListErrors()...), []string{address})
	}
	unsignedLink, _, _ := strings.Cut(signedLinks[0], "?")
	response, err := http.Get(unsignedLink)
	s.requireNoError(err)
	defer response.Body.Close()
	s.requireEqual(response.StatusCode, http.StatusForbidden)
}

// createLocalRepository returns a checkout whose origin is on no forge, with an ungated apply Op and a plan Op.
func (s *scenario) createLocalRepository(settings string, extraFiles files) *testenv.Checkout {
	return testenv.NewCheckout(s.T, mergeFiles(extraFiles, files{
		".gitignore": ".terraform*\n",
		"sluice.yml": settings + "\nops: {apply: {kind: apply, gate: never}, plan: {kind: plan}}\n",
	}))
}

// pushApprovalLines gives the origin of checkout a ledger with lineCount approvals.
func pushApprovalLines(checkout *testenv.Checkout, lineCount int) {
	var lines strings.Builder
	for i := range lineCount {
		fmt.Fprintf(&lines, `{"version":1,"kind":"approval","by":"person-%d"}`+"\n", i)
	}
	clone := checkout.Clone()
	clone.WriteFiles(files{applyLedgerFile: lines.String()})
	clone.Commit("Approve")
	clone.RunGit("push", "-q", "origin", "HEAD:refs/heads/sluice/lifecycle")
}

func TestConcurrentAudits(t *testing.T) {
	t.Parallel()
	stores := map[string]func(testing.TB) *testenv.S3{"minio": testenv.StartMinIO, "moto": testenv.StartMoto}
	for name, startStore := range stores {
		t.Run(name, func(t *testing.T) {
			runWithoutForge(t, func(t *scenario) { t.checkConcurrentAudits(startStore(t.T)) })
		})
	}
}

func (s *scenario) checkConcurrentAudits(store *testenv.S3) {
	const auditCount, linesPerLedger = 8, 25
	store.CreateBucket("reports")
	createProject := func(extraSettings string) *testenv.Checkout {
		reports := fmt.Sprintf("reports: {bucket: s3://reports, endpoint: %q}\n", store.URL)
		checkout := s.createLocalRepository(reports+extraSettings, nil)
		pushApprovalLines(checkout, linesPerLedger)
		return checkout
	}
	// Each audit has entries that only it can add, and also those of one project that all of them list.
	sharedProject := fmt.Sprintf("projects: [{url: %q}]", "file://"+createProject("").Origin)
	commands := make([]*exec.Cmd, auditCount)
	outputs := make([]strings.Builder, auditCount)
	for i := range commands {
		commands[i] = s.newCommand(createProject(sharedProject).Dir, nil, "audit", "--json")
		commands[i].Stdout, commands[i].Stderr = &outputs[i], io.Discard
	}
	for _, command := range commands {
		s.requireNoError(command.Start())
	}
	addedCount := 0
	for i, command := range commands {
		if err := command.Wait(); err != nil {
			s.Fatalf("%v\n%s", err, &outputs[i])
		}
		var report result.Audit
		s.decodeJSON(outputs[i].String(), &report)
		addedCount += report.Added
	}
	entries := s.parseAuditEntries(s.getObject(store, "/reports/audit.jsonl"))
	distinctIDs := map[string]bool{}
	for _, entry := range entries {
		distinctIDs[entry.ID] = true
	}
	var summary audit.Summary
	s.decodeJSON(s.getObject(store, "/reports/audit.json"), &summary)
	const total = (auditCount + 1) * linesPerLedger
	counts := []int{len(entries), len(distinctIDs), addedCount, summary.Entries}
	s.requireEqual(counts, []int{total, total, total, total})
	s.requireContains(s.getObject(store, "/reports/audit.html"), fmt.Sprint(total, " entries"))
}

const (
	enableVersioning = "<VersioningConfiguration><Status>Enabled</Status></VersioningConfiguration>"
	abandonedLock    = `{"ID":"4be1","Operation":"OperationTypeApply","Who":"runner@gone",` +
		`"Created":"2026-10-08T09:12:44Z"}`
	sensitiveRoot = `variable "password" {
  default   = %q
  sensitive = true
}
resource "terraform_data" "x" { input = [%q, var.password] }
`
)

func TestAuditHasReportsStateVersionsAndLocks(t *testing.T) {
	runWithoutForge(t, func(t *scenario) {
		testenv.RequireTool(t.T, "tofu")
		const secret = "correct-horse-battery"
		store := testenv.StartMoto(t.T)
		store.CreateBucket("state")
		store.SendRequest(http.MethodPut, "/state?versioning", []byte(enableVersioning))
		newRoot := func(value string) files {
			backend := store.FormatBackendBlock("state", "app.tfstate")
			return files{"app/main.tf": backend + fmt.Sprintf(sensitiveRoot, secret, value)}
		}
		settings := "approval: {mode: ledger}\nroots: [{dir: app, workspaces: [prod]}]\n" +
			fmt.Sprintf("reports: {bucket: s3://reports/acme, endpoint: %q}", store.URL)
		t.checkout = t.createLocalRepository(settings, newRoot("first"))
		dir, origin := t.checkout.Dir, t.checkout.Origin

		// The reports bucket does not exist yet.
		t.requireContains(t.runSluice(dir, nil, exitOK, "run", "apply").stdout,
			"applied", "The report was not uploaded", "NoSuchBucket")
		t.requireContains(t.runSluice(dir, nil, exitFailed, "audit").stdout, "NoSuchBucket", "entries: 4, added: 4")
		store.CreateBucket("reports")
		t.pushChange(newRoot("second"))
		t.runSluice(dir, nil, exitOK, "run", "plan")
		t.runSluice(dir, nil, exitOK, "run", "apply")

		var index audit.Index
		t.decodeJSON(t.getObject(store, "/reports/acme/"+audit.GetIndexPath(origin)), &index)
		t.requireEqual(len(index.Runs), 2)
		t.requireEqual([]any{index.Runs[0].Op, index.Runs[1].Op, index.Runs[1].Changes.Update},
			[]any{"apply", "plan", 1})
		for _, run := range index.Runs {
			prefix := "/reports/acme/" + audit.GetReportsDirectory(origin) + "/" + run.Path
			report := t.getObject(store, prefix+"/report.json") + t.getObject(store, prefix+"/report.txt")
			t.requireContains(report, `"sluice.report/v1"`, `"app@prod"`, "terraform_data.x will be updated")
			if strings.Contains(report, secret) {
				t.Errorf("the report has the secret:\n%s", report)
			}
		}
		t.checkAuditedStateVersions(store)
		t.checkAuditedUnlock(store)
	})
}

// checkAuditedStateVersions checks that the audit names the version of the state that each of two applies wrote.
func (s *scenario) checkAuditedStateVersions(store *testenv.S3) {
	var states []string
	for _, entry := range s.runAudit(s.checkout.Dir, nil, exitOK).Newest {
		if entry.Kind != audit.ApplyFollowUp {
			continue
		}
		version := entry.Detail.StateVersions[0]
		s.requireContains(version.Location, "state/env:/prod/app.tfstate")
		states = append(states, s.getObject(store, "/state/env:/prod/app.tfstate?versionId="+version.VersionID))
	}
	s.requireEqual(len(states), 2)
	s.requireContains(states[0], `"first"`)
	s.requireContains(states[1], `"second"`)
}

// checkAuditedUnlock releases an abandoned state lock, and checks the entries that this adds to the audit.
func (s *scenario) checkAuditedUnlock(store *testenv.S3) {
	dir := s.checkout.Dir
	store.SendRequest(http.MethodPut, "/state/env:/prod/app.tfstate.tflock", []byte(abandonedLock))
	s.runSluice(dir, nil, exitWaiting, "unlock", "app@prod")
	s.runSluice(dir, nil, exitOK, "approve", "apply", "--approver", "dana")
	s.runSluice(dir, nil, exitOK, "unlock", "app@prod")
	added := s.runAudit(dir, nil, exitOK).Newest
	s.requireEqual(len(added), 3)
	s.requireContains(fmt.Sprint(added),
		"approval-requested app@prod: waiting", "approval app@prod by dana", "unlock app@prod by author: released")
	detail := added[2].Detail
	s.requireEqual([]string{detail.Approval, detail.LockID, detail.LockedBy, string(detail.LockedAt)},
		[]string{added[1].ID, "4be1", "runner@gone", "2026-10-08T09:12:44.000Z"})
}

// createBaselinedProject creates a project in the directory infra of the repository on server, with one ledger record.
func createBaselinedProject(t *testing.T, server *forgetest.Server) {
	project := newScenario(t, server)
	config := files{"infra/sluice.yml": project.formatConfig(planAndApplyOps)}
	checkout := project.CreateCheckout(mergeFiles(project.newRoot("infra/app", "v0"), config))
	projectDir := filepath.Join(checkout.Dir, "infra")
	project.runSluice(projectDir, nil, exitOK, "baseline", "apply", "--reason", "moved from a laptop")
}

func TestAuditOfSeveralProjects(t *testing.T) {
	runWithoutForge(t, func(t *scenario) {
		gitea := forgetest.StartGitea(t.T)
		// Every server has a repository of the same name, so each needs its own spelling of the loopback address.
		hosts := []string{"127.0.0.1", "localhost", "127.1"}
		config := "projects:\n"
		env := []string{"WRONG=not-a-token-at-all"}
		for i, server := range []*forgetest.Server{forgetest.StartGitHub(t.T), forgetest.StartGitLab(t.T), gitea} {
			createBaselinedProject(t.T, server)
			address := strings.Replace(server.URL, "127.0.0.1", hosts[i], 1) + "/" + forgetest.Repository
			config += fmt.Sprintf("- {url: %q, forge: %s, dir: infra, token_env: TOKEN_%d}\n", address, server.Kind, i)
			env = append(env, fmt.Sprintf("TOKEN_%d=%s\n", i, server.Reader.Token))
		}
		config += fmt.Sprintf("- {url: %q, token_env: WRONG}\n", gitea.URL+"/platform/private")
		config += fmt.Sprintf("- {url: %q, token_env: UNSET}\n", gitea.URL+"/platform/other")
		dir := testenv.NewCheckout(t.T, files{"sluice.yml": config + "ops: {audit: {kind: audit}}\n"}).Dir

		report := t.runAudit(dir, env, exitFailed)
		var summaries []string
		for _, project := range report.Projects {
			summaries = append(summaries, fmt.Sprint(
				project.Ledger, " ", project.Entries, " ", listRootStatuses(project), " ", len(project.Errors)))
		}
		t.requireEqual(summaries, []string{
			"read 1 [app current] 0", "read 1 [app current] 0", "read 1 [app current] 0",
			"unreadable 0 [] 1", "unreadable 0 [] 1",
		})
		t.requireContains(report.Newest[1].Evidence.URL, "localhost:", "/platform/infra/-/commit/")
		page := t.readFile(filepath.Join(dir, "sluice-audit", "audit.html"))
		t.requireContains(page, "platform/private", "the token in WRONG", "UNSET is not set", "moved from a laptop")
		if strings.Contains(page, "not-a-token") {
			t.Errorf("the page has a token:\n%s", page)
		}
		tab := testenv.StartBrowser(t.T)
		for _, name := range []string{"audit", "estate"} {
			tab.Open(filepath.Join(dir, "sluice-audit", name+".html"))
			t.requireEqual(testenv.Eval[int](tab, `document.querySelectorAll("[role=alert]").length`), 2)
			tab.TakeScreenshot(name + "-control")
		}
	})
}

func TestAuditSendsJobTokenOnlyToItsForge(t *testing.T) {
	runOnGitHub(t, func(t *scenario) {
		var authorization atomic.Value
		otherHost := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
			authorization.Store(request.Header.Get("Authorization"))
			http.NotFound(response, request)
		}))
		defer otherHost.Close()
		t.initRepository(formatAuditSettings(otherHost.URL + "/acme/network"))
		output := t.runInJob(t.NewDispatchJob("audit"), exitFailed, "run", "audit")
		t.requireContains(output.stdout, "ledger unreadable", "token_env")
		t.requireEqual(authorization.Load(), "")
	})
}

func formatAuditSettings(projectURL string) string {
	return fmt.Sprintf("projects: [{url: %q}]\nops: {audit: {kind: audit}}\n", projectURL)
}

func TestAuditUsesTheRoleOfItsOp(t *testing.T) {
	runOnForge(t, forgetest.StartGitLab, func(t *scenario) {
		store := testenv.StartMoto(t.T)
		store.CreateBucket("reports")
		t.initRepository(`reports: {bucket: s3://reports}
ops: {audit: {kind: audit, auth: {aws: {role: "arn:aws:iam::123456789012:role/audit", region: us-east-1}}}}
`)
		job := t.NewDispatchJob("audit")
		job.Env = append(job.Env, "AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "AWS_ENDPOINT_URL="+store.URL,
			oidc.GetTokenVariableName(spec.AWSAudience)+"=header.claims.signature")
		t.requireContains(t.runInJob(job, exitFailed, "audit").stdout, "there are no AWS credentials")
		t.runInJob(job, exitOK, "run", "audit")
		t.requireContains(t.getObject(store, "/reports/audit.json"), auditedProject)
	})
}

func TestAuditComparesEachRootWithItsOwnBranch(t *testing.T) {
	runWithoutForge(t, func(t *scenario) {
		config := files{"sluice.yml": `ops:
  dev: {kind: apply, roots: dev, trigger: {push: main}}
  prod: {kind: apply, roots: prod, trigger: {push: release}}
`}
		t.checkout = testenv.NewCheckout(t.T, mergeFiles(t.newRoot("dev", "v1"), t.newRoot("prod", "v1"), config))
		t.checkout.RunGit("push", "-q", "origin", "HEAD:refs/heads/release")
		t.runSluice(t.checkout.Dir, nil, exitOK, "baseline", "dev")
		t.runSluice(t.checkout.Dir, nil, exitOK, "baseline", "prod")
		t.pushChange(mergeFiles(t.newRoot("dev", "v2"), t.newRoot("prod", "v2")))
		report := t.runAudit(t.checkout.Clone("--depth=1").Dir, nil, exitOK)
		t.requireEqual(listRootStatuses(report.Projects[0]), []string{"dev owed", "prod current"})
	})
}

func TestGeneratedAuditWorkflow(t *testing.T) {
	runOnEachForge(t, func(t *scenario) {
		t.initRepository("ops: {apply: {kind: apply, gate: never}}\n", t.newRoot("app", "v0"))
		t.runApply(exitOK)
		// The repository lists itself as a project, which the job reads with its own token.
		t.pushToMain(t.newConfigFile(formatAuditSettings(t.URL + "/" + forgetest.Repository)))
		t.pushWorkflows()
		pipeline := t.requireWorkflowPasses("audit", t.NewDispatchJob("audit"), "audit")
		pattern := "sluice-audit/audit.jsonl"
		if t.Kind == forge.GitLab {
			pattern = "*/" + pattern
		}
		artifacts, _ := filepath.Glob(filepath.Join(pipeline.Artifacts, pattern))
		if len(artifacts) != 1 {
			t.Fatalf("the job's artifacts are %q, expected one audit.jsonl\n%s", artifacts, pipeline.Log)
		}
		t.requireContains(t.readFile(artifacts[0]), `"result":"applied"`)
	})
}
