package audit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/ledger"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops/result"
)

// Check compares the audit record with the entries that are derived from the ledgers of projects. It returns a problem
// for each rewritten ledger history, and for each entry that is missing, altered, repeated, unreadable or not in its
// ledger. uncheckedCount is the number of entries that belong to a project whose ledger was not read.
func (t *Trail) Check(projects []*Project) (problems []result.AuditProblem, uncheckedCount int) {
	isProjectRead := map[string]bool{}
	for _, project := range projects {
		// Skip a project whose ledger was not read. Also skip a repository that was already checked, because all of its
		// projects share one ledger.
		if project.commits == nil || isProjectRead[project.Name] {
			continue
		}
		isProjectRead[project.Name] = true
		if missingCommits := t.listMissingCommits(project); len(missingCommits) > 0 {
			problems = append(problems, newRewriteProblem(project.Name, missingCommits))
		}
	}
	expectedEntries := mergeEntries(projects)
	lineProblems, uncheckedCount := t.checkLines(expectedEntries, isProjectRead)
	problems = append(problems, lineProblems...)

	reportedIDs := map[string]bool{}
	for _, entry := range expectedEntries {
		if t.record.entryIDs[entry.ID] || reportedIDs[entry.ID] {
			continue
		}
		reportedIDs[entry.ID] = true
		problems = append(problems, result.AuditProblem{
			Kind: "missing", Project: entry.Project, ID: entry.ID, Message: entry.String(),
		})
	}
	return problems, uncheckedCount
}

// newRewriteProblem returns the problem that reports a rewritten ledger history. missingCommits must not be empty.
func newRewriteProblem(projectName string, missingCommits []string) result.AuditProblem {
	message := fmt.Sprintf("the history of branch %s in %s lacks %s that an earlier audit read, such as commit %s",
		ledger.Branch, projectName, textutil.FormatCount(len(missingCommits), "commit"),
		git.AbbreviateCommit(missingCommits[0]))
	return result.AuditProblem{Kind: "rewritten", Project: projectName, Message: message}
}

// checkLines returns a problem for each line of the record that is unreadable, repeats an earlier line's ID, or does
// not equal one of expectedEntries. A line of a project that is not in isProjectRead cannot be checked, and is counted
// in uncheckedCount instead.
func (t *Trail) checkLines(
	expectedEntries []*Entry, isProjectRead map[string]bool,
) (problems []result.AuditProblem, uncheckedCount int) {
	expectedByID := make(map[string]*Entry, len(expectedEntries))
	for _, entry := range expectedEntries {
		expectedByID[entry.ID] = entry
	}
	seenIDs := map[string]bool{}
	for _, line := range t.record.lines {
		if line.entry == nil {
			problems = append(problems, newLineProblem(line, "unreadable", "the line is not an audit entry"))
			continue
		}
		switch expected := expectedByID[line.entry.ID]; {
		case seenIDs[line.entry.ID]:
			message := line.entry.String() + ": an earlier line has the same id"
			problems = append(problems, newLineProblem(line, "repeated", message))
		case expected != nil:
			if fields := listDifferingFields(line.text, encodeEntry(expected)); len(fields) > 0 {
				message := expected.String() + ": the record differs in " + strings.Join(fields, ", ")
				problems = append(problems, newLineProblem(line, "altered", message))
			}
		case isProjectRead[line.entry.Project]:
			message := line.entry.String() + ": the ledger's history has no line for this entry"
			problems = append(problems, newLineProblem(line, "unfounded", message))
		default:
			uncheckedCount++
		}
		seenIDs[line.entry.ID] = true
	}
	return problems, uncheckedCount
}

func newLineProblem(line recordLine, kind, message string) result.AuditProblem {
	problem := result.AuditProblem{Kind: kind, Line: line.number, Message: message}
	if line.entry != nil {
		problem.Project, problem.ID = line.entry.Project, line.entry.ID
	}
	return problem
}

// listDifferingFields returns the sorted names of the fields in which two encoded entries differ, ignoring formatting.
func listDifferingFields(actualJSON, expectedJSON []byte) []string {
	if bytes.Equal(actualJSON, expectedJSON) {
		return nil
	}
	actual, expected := flattenEntry(actualJSON), flattenEntry(expectedJSON)
	names := textutil.SortUnique(slices.AppendSeq(slices.Collect(maps.Keys(actual)), maps.Keys(expected)))
	return slices.DeleteFunc(names, func(name string) bool { return reflect.DeepEqual(actual[name], expected[name]) })
}

// flattenEntry returns the values of an encoded entry, keyed by names such as "detail.reason".
func flattenEntry(entryJSON []byte) map[string]any {
	var fields map[string]any
	_ = json.Unmarshal(entryJSON, &fields) // The caller has parsed or encoded it already.
	for _, objectName := range []string{"evidence", "detail"} {
		if object, isObject := fields[objectName].(map[string]any); isObject {
			delete(fields, objectName)
			for name, value := range object {
				fields[objectName+"."+name] = value
			}
		}
	}
	// Remove the scheme and the port from the evidence URL, because a clone over SSH cannot know the scheme and port of
	// the forge's web site.
	if text, isString := fields["evidence.url"].(string); isString {
		if link, err := url.Parse(text); err == nil {
			fields["evidence.url"] = strings.ToLower(link.Hostname() + link.RequestURI())
		}
	}
	return fields
}
