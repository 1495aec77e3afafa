//go:build linux

package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/sluice-ci/sluice/internal/changeset"
	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/savedplan"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/spec"
)

const projectSettings = `forge: github
version: 1.11.5
approval: {mode: ledger}
ops:
  plan: {kind: plan, trigger: {pull_request: [main]}}
  apply: {kind: apply, trigger: {push: [main]}}
`

const pinnedModuleCall = `
module "pinned" {
  source = "github.com/acme/modules//service?ref=v1.3.0"
}
`

// projectFixture is a repository with a ledger. Every second root has been applied and is current, and the others
// have never been applied.
type projectFixture struct {
	*testenv.Checkout
	b          *testing.B
	sluice     string
	sluiceHome string
	env        []string
	head       string
	roots      []rootSummary

	// samples has the measurements of each command, and commandNames has the commands in the order of their first runs.
	samples      map[string]*commandSamples
	commandNames []string
}

// rootSummary is stored in place of the loaded roots, whose memory would count towards that of each command.
type rootSummary struct{ name, dir, state, fingerprint string }

func newProjectFixture(b *testing.B, rootCount, ledgerLineCount int) *projectFixture {
	files := generatePlainRoots(rootCount)
	files[spec.FileName] = projectSettings
	for i := range rootCount {
		files[getRootDir(i)+"/main.tf"] += pinnedModuleCall
	}
	project := &projectFixture{
		Checkout: createEditedCheckout(b, files, "main.tf"), b: b,
		sluice: testenv.BuildSluice(b), sluiceHome: b.TempDir(), samples: map[string]*commandSamples{},
	}
	project.env = append(testenv.NewEnv(b), "SLUICE_HOME="+project.sluiceHome)
	project.head = project.RunGit("rev-parse", "HEAD")
	project.Push()
	project.RunGit("repack", "-adq")
	project.loadRoots()
	project.writeLedger(ledgerLineCount)
	return project
}

func (p *projectFixture) loadRoots() {
	tree, err := (&git.Repo{Dir: p.Dir}).ReadWorkTree(p.b.Context())
	requireNoError(p.b, err)
	config, err := spec.Load(p.Dir)
	requireNoError(p.b, err)
	loaded, err := roots.Load(p.b.Context(), tree, ".", config)
	requireNoError(p.b, err)
	for _, root := range loaded.Roots {
		p.roots = append(p.roots, rootSummary{root.Name, root.Dir, root.State, root.ComputeFingerprint()})
	}
}

// newRequest returns a pending record for roots, whose digests depend on applyIndex.
func (p *projectFixture) newRequest(applyIndex int, roots []rootSummary) ledger.Record {
	request := ledger.Record{
		Kind: ledger.Pending, ID: ledger.NewID(), Op: "apply", Gate: "approve-apply", Commit: p.head, Wave: 1,
		Expires: time.Now().Add(time.Hour),
	}
	for _, root := range roots {
		request.Roots = append(request.Roots, ledger.Planned{
			Name: root.name, Dir: root.dir, Subject: ledger.StateSubject(root.state),
			Digest:  textutil.FormatSHA256(fmt.Append(nil, applyIndex, root.name)),
			Changes: changeset.Counts{Update: 2},
		})
	}
	request.Digest = ledger.ComputeSetDigest(request.Roots)
	return request
}

// newApplyRecords returns the four records of one gated apply.
func (p *projectFixture) newApplyRecords(applyIndex int) []ledger.Record {
	root := p.roots[2*applyIndex%len(p.roots)]
	request := p.newRequest(applyIndex, []rootSummary{root})
	approval := ledger.Record{
		Kind: ledger.Approval, ID: ledger.NewID(), Gate: request.Gate, Request: request.ID, Digest: request.Digest,
	}
	started := ledger.Record{
		Kind: ledger.Started, ID: ledger.NewID(), Commit: p.head, Run: ledger.NewID(), RunID: int64(applyIndex),
		RunURL: fmt.Sprint("https://github.com/acme/infra/actions/runs/", applyIndex),
		Root:   root.name, Subject: ledger.StateSubject(root.state), Inputs: root.fingerprint,
		Digest: request.Roots[0].Digest, Changes: request.Roots[0].Changes,
	}
	finished := started
	finished.Kind = ledger.Finished
	finished.ID = ledger.NewID()
	finished.Result = ledger.Applied
	started.ConsumedApprovals = []string{approval.EvidenceID()}
	return []ledger.Record{request, approval, started, finished}
}

// writeLedger creates a ledger of lineCount lines at origin, in files of the size that Sluice writes.
func (p *projectFixture) writeLedger(lineCount int) {
	const maxFileSize, appliesPerCommit = 256 << 10, 25
	var stream, content bytes.Buffer
	recordTime := time.Now().Add(-time.Duration(lineCount) * time.Minute).UTC()
	sequence, fileNumber := 0, 1
	for applyIndex := range lineCount / len(gatedApplyKinds) {
		for _, record := range p.newApplyRecords(applyIndex) {
			sequence++
			recordTime = recordTime.Add(time.Minute)
			record.Version = ledger.Version
			record.Seq = sequence
			record.At = recordTime
			record.Op = "apply"
			record.By = "engineer"
			requireNoError(p.b, json.NewEncoder(&content).Encode(record))
		}
		isFileFull := content.Len() >= maxFileSize
		if isFileFull || (applyIndex+1)%appliesPerCommit == 0 {
			writeLedgerCommit(&stream, recordTime, fileNumber, content.Bytes())
		}
		if isFileFull {
			content.Reset()
			fileNumber++
		}
	}
	cmd := exec.Command("git", "-c", "fastimport.unpackLimit=0", "fast-import", "--quiet", "--depth=0")
	cmd.Dir, cmd.Env, cmd.Stdin = p.Origin, p.env, &stream
	requireNoError(p.b, cmd.Run())
}

// sampleCommand runs sluice with args, whose output must contain expected, and adds the sample under name.
func (p *projectFixture) sampleCommand(name, expected string, args ...string) {
	if p.samples[name] == nil {
		p.samples[name] = &commandSamples{}
		p.commandNames = append(p.commandNames, name)
	}
	stdout, stderr, err := p.samples[name].runCommand(p.b, p.Dir, p.env, p.sluice, args...)
	if !strings.Contains(stdout+stderr, expected) {
		p.b.Fatalf("sluice %s: %v; no %q in:\n%.2000s\n%.2000s", args, err, expected, stdout, stderr)
	}
}

// sampleAllCommands runs each command once, and restores the checkout and the ledger afterwards.
func (p *projectFixture) sampleAllCommands() {
	ledgerTip := p.RunGit("-C", p.Origin, "rev-parse", ledger.Branch)
	defer p.RunGit("-C", p.Origin, "update-ref", "refs/heads/"+ledger.Branch, ledgerTip)
	lastRoot := p.roots[len(p.roots)-1].name

	requireNoError(p.b, os.Remove(filepath.Join(p.Dir, spec.FileName)))
	p.sampleCommand("init", spec.FileName, "init", "--forge", "github")
	p.RunGit("checkout", "--quiet", ".")
	p.RunGit("clean", "-fdq")
	p.sampleCommand("generate", "apply.yml", "generate")
	p.sampleCommand("lint", `"version": 1`, "lint", "--json")
	p.sampleCommand("doctor", "approv", "doctor")
	p.RunGit("clean", "-fdq")
	p.sampleCommand("roots", lastRoot, "roots")
	p.sampleCommand("roots --affected", getRootDir(1), "roots", "--affected", "--base", "HEAD~1")
	p.sampleCommand("graph --stacks", "group0019", "graph", "--stacks")
	p.sampleCommand("graph --format ir", lastRoot, "graph", "--format", "ir")
	p.sampleCommand("rollout", "v1.4.0",
		"rollout", "--module", "github.com/acme/modules//service", "--from", "v1.3.0", "--to", "v1.4.0")
	p.sampleCommand("status", " current ", "status")
	p.sampleCommand("baseline", lastRoot, "baseline", "apply", "--reason", "Applied by hand until now", "--json")
	p.sampleCommand("run, nothing owed", "nothing to do", "run", "apply")

	request := p.newRequest(-1, p.roots[:len(p.roots)/rootsPerGroup])
	_, err := ledger.NewStore(&git.Repo{Dir: p.Dir}).UpdateLifecycle(p.b.Context(), ledger.Append(request))
	requireNoError(p.b, err)
	p.sampleCommand("approve", "Approved", "approve", "apply", "--approver", "reviewer")
	p.sampleCommand("revoke", "Revoked", "revoke", "apply", "--approver", "reviewer")
	p.sampleCommand("audit", `"status": "ok"`, "audit", "--out", p.b.TempDir(), "--json")
	resourceCount := 5 * len(p.roots)
	p.sampleCommand("render", fmt.Sprint(resourceCount, " to update"), "render", writePlanFile(p.b, resourceCount))
	p.sampleLogs()
}

func (p *projectFixture) sampleLogs() {
	store := savedplan.Store{Dir: filepath.Join(p.sluiceHome, "runs")}
	record := savedplan.Record{ID: savedplan.NewID(), Project: p.Dir}
	saved, err := store.Create(record, map[string][]byte{}, "", "Planned.")
	requireNoError(p.b, err)
	for range len(p.roots) / 100 {
		requireNoError(p.b, saved.AppendEvent(savedplan.Refused, "The plan has not been approved."))
	}
	p.sampleCommand("logs", "Planned.", "logs", "--run", saved.ID)
	requireNoError(p.b, saved.Remove())
}

// BenchmarkCommands times each command that needs no engine, on a typical project of 200 roots, 2,000 ledger lines
// and a plan of 1,000 resources, and on one that is ten times as large. The goal: no ratio above 12.
func BenchmarkCommands(b *testing.B) {
	typical, large := newProjectFixture(b, 200, 2000), newProjectFixture(b, 2000, 20_000)
	for b.Loop() {
		typical.sampleAllCommands()
		large.sampleAllCommands()
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\ncommand\tcpu-s\twall-s\tMiB\t10x: cpu-s\twall-s\tMiB\tcpu ratio")
	formatCells := func(samples *commandSamples) string {
		return fmt.Sprintf("%.3f\t%.3f\t%.0f", samples.getMedianCPU(), samples.getMedianWall(), samples.peakMiB)
	}
	worstRatio := 0.0
	for _, name := range typical.commandNames {
		onTypical, onLarge := typical.samples[name], large.samples[name]
		ratio := onLarge.getMedianCPU() / onTypical.getMedianCPU()
		worstRatio = max(worstRatio, ratio)
		fmt.Fprintf(table, "%s\t%s\t%s\t%.1f\n", name, formatCells(onTypical), formatCells(onLarge), ratio)
	}
	requireNoError(b, table.Flush())
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(worstRatio, "worst-ratio")
}

// BenchmarkStatus reads a ledger of 100,000 lines that the checkout has already fetched. The goal: under a second.
func BenchmarkStatus(b *testing.B) {
	project := newProjectFixture(b, 200, 100_000)
	project.sampleCommand("fetch", " current ", "status")
	for b.Loop() {
		for range samplesPerIteration {
			project.sampleCommand("status", " current ", "status")
		}
	}
	project.samples["status"].reportMetrics(b)
	b.ReportMetric(project.samples["fetch"].wallSeconds[0], "first-wall-s")
}

// BenchmarkRender renders the comment for a plan of 10,000 resources. The goals: under 0.25 s of CPU and 64 MiB.
func BenchmarkRender(b *testing.B) {
	sluice, env := testenv.BuildSluice(b), testenv.NewEnv(b)
	planFile := writePlanFile(b, 10_000)
	var samples commandSamples
	for b.Loop() {
		for range 9 {
			stdout, stderr, err := samples.runCommand(b, "", env, sluice, "render", planFile)
			if err != nil || !strings.Contains(stdout, "10000 to update") {
				b.Fatalf("%v\n%.2000s\n%s", err, stdout, stderr)
			}
		}
	}
	samples.reportMetrics(b)
}

// The parts of a plan's JSON.
const (
	resourceHeaderFormat = `"address":"terraform_data.r[%d]","mode":"managed","type":"terraform_data","name":"r",` +
		`"index":%[1]d,"provider_name":"terraform.io/builtin/terraform"`
	valuesFormat = `{"id":"%036d","input":{"name":"service-%[1]d","size":%d,"token":"token-%[1]d-%d"},` +
		`"triggers_replace":null}`
	stateResourceFormat  = `{%s,"schema_version":0,"values":%s,"sensitive_values":%s}`
	resourceChangeFormat = `{%s,"change":{"actions":["update"],"before":%s,"after":%s,` +
		`"after_unknown":{"input":{},"output":true},"before_sensitive":%s,"after_sensitive":%[4]s}}`
	planFormat = `{"format_version":"1.2","planned_values":{"root_module":{"resources":[%s]}},` +
		`"resource_changes":[%s],"prior_state":{"values":{"root_module":{"resources":[%s]}}}}`
)

// writePlanFile writes the JSON of a plan that updates resourceCount resources, a tenth of them with a secret, and
// returns its path. The plan has every section that an engine writes.
func writePlanFile(b *testing.B, resourceCount int) string {
	var planned, changes, prior []string
	for i := range resourceCount {
		header := fmt.Sprintf(resourceHeaderFormat, i)
		before, after := fmt.Sprintf(valuesFormat, i, 1), fmt.Sprintf(valuesFormat, i, 2)
		sensitiveMarks := `{"input":{}}`
		if i%10 == 0 {
			sensitiveMarks = `{"input":{"token":true}}`
		}
		planned = append(planned, fmt.Sprintf(stateResourceFormat, header, after, sensitiveMarks))
		prior = append(prior, fmt.Sprintf(stateResourceFormat, header, before, sensitiveMarks))
		changes = append(changes, fmt.Sprintf(resourceChangeFormat, header, before, after, sensitiveMarks))
	}
	plan := fmt.Appendf(nil, planFormat,
		strings.Join(planned, ","), strings.Join(changes, ","), strings.Join(prior, ","))
	path := filepath.Join(b.TempDir(), "plan.json")
	requireNoError(b, os.WriteFile(path, plan, 0o600))
	return path
}
