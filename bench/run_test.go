//go:build linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

func TestMain(m *testing.M) { os.Exit(testenv.RunIsolated(m)) }

const runSettings = `forge: github
binary: %s
roots: [{dir: "live/*"}]
approval: {mode: ledger}
ops:
  plan: {kind: plan}
  apply: {kind: apply, gate: never}
  drift: {kind: watch}
`

// rootGenerator returns the files of a root. name is unique within the benchmark.
type rootGenerator func(name string) map[string]string

// repositoryLayout describes a repository of similar roots.
type repositoryLayout struct {
	rootCount, resourcesPerRoot int
	generateRoot                rootGenerator
}

// createJob creates a checkout in which the name of each root starts with namePrefix.
func (l repositoryLayout) createJob(b *testing.B, op, namePrefix string) job {
	if limit, err := strconv.Atoi(os.Getenv("SLUICE_BENCH_ROOTS")); err == nil {
		l.rootCount = min(l.rootCount, limit)
	}
	created := job{op: op}
	if op != "drift" {
		created.expectedChanges = l.rootCount * l.resourcesPerRoot
	}
	files := map[string]string{
		"sluice.yml": fmt.Sprintf(runSettings, engineName), ".gitignore": ".terraform/\n*.tfstate*\n",
	}
	for i := range l.rootCount {
		root := fmt.Sprint("live/", i)
		created.roots = append(created.roots, root)
		for name, content := range l.generateRoot(fmt.Sprint(namePrefix, "-", i)) {
			files[root+"/"+name] = content
		}
	}
	created.dir = testenv.NewCheckout(b, files).Dir
	return created
}

func (l repositoryLayout) comparePlans(b *testing.B) {
	compareTools(b, func(string) job { return l.createJob(b, "plan", "plan") })
}

const (
	sharedTags   = `{ team = "platform" }`
	vpcAndBucket = `resource "aws_vpc" "main" { cidr_block = "10.0.0.0/16" }
resource "aws_s3_bucket" "main" { bucket = "NAME" }
`
	ssmParameters = `resource "aws_ssm_parameter" "setting" {
  count = 200
  name  = "/NAME/${count.index}"
  type  = "String"
  value = count.index
}
`
)

// newAWSGenerator starts moto, and generates roots with their state there and a committed lock file. It replaces NAME
// in defaultTags and resources with the root's name.
func newAWSGenerator(b *testing.B, defaultTags, resources string) rootGenerator {
	moto := testenv.StartMoto(b)
	moto.CreateBucket("state")
	tagsBlock := "  default_tags {\n    tags = " + defaultTags + "\n  }\n"
	provider := strings.Replace(moto.FormatProviderBlock(), "{\n", "{\n"+tagsBlock, 1)
	dir := b.TempDir()
	requireNoError(b, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(provider), 0o600))
	testenv.RunTool(b, dir, testenv.NewEngineEnv(b), engineName, "init")
	lockFile, err := os.ReadFile(filepath.Join(dir, ".terraform.lock.hcl"))
	requireNoError(b, err)
	return func(name string) map[string]string {
		source := moto.FormatBackendBlock("state", name) + strings.ReplaceAll(provider+resources, "NAME", name)
		return map[string]string{"main.tf": source, ".terraform.lock.hcl": string(lockFile)}
	}
}

// newLocalGenerator generates roots with local state and one resource.
func newLocalGenerator(resource string) rootGenerator {
	return func(string) map[string]string {
		return map[string]string{"main.tf": "terraform {\n  backend \"local\" {}\n}\n" + resource + "\n"}
	}
}

// newAWSLayout returns 24 roots that each have a VPC and a bucket.
func newAWSLayout(b *testing.B, defaultTags string) repositoryLayout {
	generator := newAWSGenerator(b, defaultTags, vpcAndBucket)
	return repositoryLayout{rootCount: 24, resourcesPerRoot: 2, generateRoot: generator}
}

func BenchmarkPlan(b *testing.B) { newAWSLayout(b, sharedTags).comparePlans(b) }

func BenchmarkPlanWithOwnTags(b *testing.B) { newAWSLayout(b, `{ root = "NAME" }`).comparePlans(b) }

func BenchmarkApply(b *testing.B) {
	layout := newAWSLayout(b, sharedTags)
	compareTools(b, func(tool string) job { return layout.createJob(b, "apply", tool) })
}

func BenchmarkDrift(b *testing.B) {
	// Moto does not return the tags of a new bucket, which would appear as drift.
	layout := newAWSLayout(b, "{}")
	_, err := measureWorkload(testenv.NewEngineEnv(b), newSluiceWorkload(b, layout.createJob(b, "apply", "drift")))
	requireNoError(b, err)
	compareTools(b, func(string) job { return layout.createJob(b, "drift", "drift") })
}

func BenchmarkOneLargeRoot(b *testing.B) {
	generator := newAWSGenerator(b, sharedTags, ssmParameters)
	repositoryLayout{rootCount: 1, resourcesPerRoot: 200, generateRoot: generator}.comparePlans(b)
}

func BenchmarkOneSmallRoot(b *testing.B) {
	testenv.RequireProvider(b, "random")
	generator := newLocalGenerator(`resource "random_pet" "x" {}`)
	repositoryLayout{rootCount: 1, resourcesPerRoot: 1, generateRoot: generator}.comparePlans(b)
}

func BenchmarkNoProvider(b *testing.B) {
	generator := newLocalGenerator(`resource "terraform_data" "x" {}`)
	repositoryLayout{rootCount: 40, resourcesPerRoot: 1, generateRoot: generator}.comparePlans(b)
}
