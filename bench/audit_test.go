//go:build linux

package bench

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

const (
	auditedRootCount = 50
	// ledgerFileSize is the size at which the generated ledger continues in another file.
	ledgerFileSize = 64 << 10
)

// gatedApplyKinds lists the records of one gated apply, in order.
var gatedApplyKinds = []ledger.Kind{ledger.Pending, ledger.Approval, ledger.Started, ledger.Finished}

func getLedgerTime(lineIndex int) time.Time {
	return time.Unix(1_700_000_000+60*int64(lineIndex), 0).UTC()
}

// formatLedgerLine returns the line at lineIndex of an endless ledger of gated applies.
func formatLedgerLine(lineIndex int) []byte {
	applyIndex, step := lineIndex/len(gatedApplyKinds), lineIndex%len(gatedApplyKinds)
	hashLabel := func(label string) string {
		return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, label, applyIndex)))
	}
	formatID := func(step int) string { return hashLabel(fmt.Sprint("id", step))[:26] }
	root := fmt.Sprint("live/", applyIndex%auditedRootCount)
	plan := ledger.Planned{
		Name: root, Dir: root, Subject: ledger.StateSubject("s3://state/" + root),
		Digest: "sha256:" + hashLabel("plan"),
	}
	plan.Changes.Update = 1
	record := ledger.Record{
		Version: ledger.Version, Seq: lineIndex + 1, ID: formatID(step), At: getLedgerTime(lineIndex),
		Kind: gatedApplyKinds[step], Op: "apply", Gate: "approve-apply", Wave: 1,
		By: fmt.Sprint("person-", lineIndex%7), Commit: hashLabel("commit")[:40],
		Run: formatID(4), RunURL: fmt.Sprint("https://forge.example/acme/infra/actions/runs/", applyIndex),
		Digest: ledger.ComputeSetDigest([]ledger.Planned{plan}),
	}
	switch record.Kind {
	case ledger.Pending:
		record.Roots = []ledger.Planned{plan}
		record.Expires = record.At.Add(48 * time.Hour)
	case ledger.Approval:
		record.Request = formatID(0)
	case ledger.Started:
		record.ConsumedApprovals = []string{"line:" + formatID(1)}
	case ledger.Finished:
		record.Result = ledger.Applied
	}
	if record.Kind == ledger.Started || record.Kind == ledger.Finished {
		record.Root, record.Subject, record.Digest, record.Changes = plan.Name, plan.Subject, plan.Digest, plan.Changes
		record.Inputs = "sha256:" + hashLabel("inputs")
	}
	line, _ := json.Marshal(record) // Every field of a record can be encoded.
	return append(line, '\n')
}

// importLedger creates a ledger in the repository origin, with commitCount commits that each add one line.
func importLedger(b *testing.B, origin string, commitCount int) {
	cmd := exec.Command("git", "fast-import", "--quiet")
	cmd.Dir, cmd.Env, cmd.Stderr = origin, testenv.NewEnv(b), os.Stderr
	stdin, err := cmd.StdinPipe()
	requireNoError(b, err)
	requireNoError(b, cmd.Start())
	stream := bufio.NewWriter(stdin)
	var content []byte
	fileNumber := 1
	for i := range commitCount {
		if len(content) >= ledgerFileSize {
			fileNumber++
			content = content[:0]
		}
		content = append(content, formatLedgerLine(i)...)
		writeLedgerCommit(stream, getLedgerTime(i), fileNumber, content)
	}
	requireNoError(b, stream.Flush())
	requireNoError(b, stdin.Close())
	requireNoError(b, cmd.Wait())
}

// writeLedgerCommit writes a git fast-import command that sets one of the numbered ledger files of the Op "apply".
func writeLedgerCommit(stream io.Writer, commitTime time.Time, fileNumber int, content []byte) {
	name := "apply.jsonl"
	if fileNumber > 1 {
		name = fmt.Sprintf("apply.%d.jsonl", fileNumber)
	}
	fmt.Fprintf(stream, "commit refs/heads/%s\ncommitter sluice <sluice@localhost> %d +0000\ndata 0\n",
		ledger.Branch, commitTime.Unix())
	fmt.Fprintf(stream, "M 100644 inline %s/%s\ndata %d\n%s\n", ledger.Dir, name, len(content), content)
}

const auditedRootSource = `terraform {
  backend "s3" {
    bucket = "state"
    key    = "live/%d"
  }
}
`

// BenchmarkAudit times "sluice audit" for ledgers of growing size, four times each: in a shallow checkout that must
// fetch the ledger, with the ledger but no earlier audit, with nothing to add, and with --check.
func BenchmarkAudit(b *testing.B) {
	sluice := testenv.BuildSluice(b)
	files := map[string]string{"sluice.yml": fmt.Sprintf(runSettings, "tofu")}
	for i := range auditedRootCount {
		files[fmt.Sprintf("live/%d/main.tf", i)] = fmt.Sprintf(auditedRootSource, i)
	}
	for _, commitCount := range []int{5_000, 10_000, 20_000} {
		b.Run(fmt.Sprint(commitCount, "-commits"), func(b *testing.B) {
			checkout := testenv.NewCheckout(b, files)
			importLedger(b, checkout.Origin, commitCount)
			for b.Loop() {
				measureAudits(b, sluice, checkout.Clone("--depth=1").Dir, commitCount)
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func measureAudits(b *testing.B, sluice, dir string, entryCount int) {
	for _, step := range []struct {
		name          string
		expectedAdded int
		flags         []string
	}{
		{"with-fetch", entryCount, []string{"--out", filepath.Join(b.TempDir(), "first")}},
		{"build", entryCount, nil},
		{"again", 0, nil},
		{"check", 0, []string{"--check"}},
	} {
		args := append([]string{"audit", "--json"}, step.flags...)
		stdout, usage := measureCommand(b, dir, testenv.NewEnv(b), sluice, args...)
		var report struct{ Entries, Added int }
		requireNoError(b, json.Unmarshal(stdout, &report))
		if report.Entries != entryCount || report.Added != step.expectedAdded {
			b.Fatalf("%s: %+v, expected %d entries and %d added", step.name, report, entryCount, step.expectedAdded)
		}
		b.ReportMetric(usage.wallTime.Seconds(), step.name+"-s")
		b.ReportMetric(usage.cpuTime.Seconds(), step.name+"-cpu-s")
		b.ReportMetric(float64(usage.peakKiB)/1024, step.name+"-MiB")
	}
}
