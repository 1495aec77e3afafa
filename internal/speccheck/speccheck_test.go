package speccheck_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-ci/sluice/internal/git"
	"github.com/sluice-ci/sluice/internal/roots"
	"github.com/sluice-ci/sluice/internal/speccheck"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
	"github.com/sluice-ci/sluice/ops/spec"
)

func formatRoot(key, body string) string {
	return fmt.Sprintf("terraform {\n  backend \"s3\" {\n    bucket = \"state\"\n    key = %q\n  }\n}\n%s", key, body)
}

var repositoryFiles = map[string]string{
	"live/dev/main.tf": formatRoot("dev", ""),
	"live/prod/main.tf": formatRoot("prod", `variable "db_password" {}
resource "aws_instance" "web" {}
module "cache" { source = "acme/cache/aws" }
output "built_at" { value = 1 }
`),
	"sandbox/main.tf":      formatRoot("sandbox", ""),
	"modules/vpc/main.tf":  "variable \"cidr\" {}\n",
	"scripts/build.sh":     "",
	"policy/network.rego":  "package main\n",
	"other/sluice.yml":     "",
	"other/queue/main.tf":  formatRoot("queue", ""),
	"units/terragrunt.hcl": "terraform { source = \"tfr:///acme/vpc/aws?version=5.1.0\" }\n",
}

const (
	defaultOps = "ops:\n  plan: {kind: plan}\n  apply: {kind: apply}\n"
	ungatedOps = "ops: {plan: {kind: plan}, apply: {kind: apply, gate: never}}"
	allRoots   = "live/dev live/prod other/queue sandbox units"
	awsAuth    = "{aws: {role: deploy, region: eu-west-1}}"
)

type testCase struct {
	name string
	// config gets defaultOps unless it has ops.
	config       string
	environment  map[string]string
	removedRoots []string
	// expected lists the findings' keys. A warning's key ends in "?".
	expected string
	// blockedPlans and blockedApplies list the roots that the Ops plan and apply must not operate on.
	blockedPlans, blockedApplies string
}

var testCases = []testCase{
	{name: "no settings"},
	{
		name: "settings that all have an effect",
		config: `exclude: [sandbox, scripts]
canaries: [live/dev]
approval: {rules: [{roots: [live/prod], count: 2}]}
policy: {dirs: [policy], overriders: [operator]}
mask: {variables: [db_password]}
roots:
  - {dir: "**", vars: {db_password: x}, auth: {apply: ` + awsAuth + `}}
  - dir: live/prod
    inputs: [../../scripts, "../../scripts/*.sh", main.tf]
    unstable: [aws_instance.web.tags, "aws_*.ami", "module.cache[0].a.b.c", output.built_at, var.db_password]
  - {dir: live/dev, inputs: []}
`,
	},

	{
		name:     "unmatched approval rule",
		config:   "approval: {rules: [{roots: [live/dev, live/prdo], count: 2}]}\n",
		expected: "approval.rules.0.roots.1", blockedApplies: "live/prod other/queue sandbox units",
	},
	{
		name:     "unmatched approval rule without a gate",
		config:   "approval: {rules: [{roots: [live/prdo]}]}\n" + ungatedOps,
		expected: "approval.rules.0.roots.0",
	},
	{
		name: "approval rule for a removed root", config: "approval: {rules: [{roots: [old/*]}]}\n",
		removedRoots: []string{"old/app"}, expected: "approval.rules.0.roots.0?",
	},
	{
		name:   "approval rule by directory",
		config: "approval: {rules: [{roots: [live/prod]}]}\nroots: [{dir: '**'}, {dir: live/prod, name: production}]\n",
	},
	{
		name:     "approval rule for an ungated root",
		config:   "approval: {rules: [{roots: [sandbox]}]}\n" + ungatedOps,
		expected: "approval.rules.0?",
	},
	{name: "policy", config: "policy: {dirs: [scripts]}\n", expected: "policy.dirs.0"},
	{name: "overriders", config: "policy: {overriders: [operator]}\n", expected: "policy.overriders"},
	{
		name: "recovery key", config: "recovery_keys: [age1typo]\n",
		expected: "recovery_keys.0", blockedApplies: allRoots,
	},

	{
		name: "unmatched canary", config: "canaries: [sandbox, live/deb]\n",
		expected: "canaries.1", blockedApplies: "live/dev live/prod other/queue units",
	},
	{name: "misspelled exclude", config: "exclude: [sandbx]\n", expected: "exclude.0", blockedApplies: "sandbox"},
	{name: "stale exclude", config: "exclude: [examples]\n", expected: "exclude.0"},
	{
		name:     "exclude by root name",
		config:   "roots: [{dir: '**'}, {dir: sandbox, workspaces: [dev, prod]}]\nexclude: [sandbox@prod]\n",
		expected: "exclude.0", blockedApplies: "sandbox@prod",
	},
	{name: "unlisted roots", config: "roots: [{dir: live/*}]\nexclude: [units]\n", expected: "roots?"},
	{
		name:     "root outside every apply Op",
		config:   "ops: {plan: {kind: plan}, apply: {kind: apply, roots: [live/*, units]}}",
		expected: "ops.apply.roots?",
	},
	{name: "pipeline that only plans", config: "ops: {plan: {kind: plan, roots: [live/*]}}"},

	{
		name:     "misspelled dir of a later entry",
		config:   "roots: [{dir: '**'}, {dir: lvie/p*, var_files: [prod.tfvars]}]\n",
		expected: "roots.1.dir", blockedPlans: "live/prod", blockedApplies: "live/prod",
	},
	{name: "deleted directory", config: "roots: [{dir: '**'}, {dir: billing, name: b}]\n", expected: "roots.1.dir"},
	{
		name: "excluded entry", config: "roots: [{dir: '**'}, {dir: units}]\nexclude: [units]\n",
		expected: "roots.1.dir?",
	},
	{name: "later entry without settings", config: "roots: [{dir: '**'}, {dir: sandbox}]\n", expected: "roots.1?"},
	{
		name:     "replaced setting",
		config:   "roots: [{dir: sandbox, var_files: [a.tfvars]}, {dir: '**', var_files: [b.tfvars]}]\n",
		expected: "roots.0.var_files?",
	},
	{
		name: "unmatched depends_on", config: "roots: [{dir: '**'}, {dir: sandbox, depends_on: [live/deb]}]\n",
		expected: "roots.1.depends_on.0", blockedPlans: "sandbox", blockedApplies: "sandbox",
	},
	{
		name: "undeclared variable", config: "roots: [{dir: '**'}, {dir: live/*, vars: {db_pasword: x}}]\n",
		expected: "roots.1.vars.db_pasword", blockedPlans: "live/dev live/prod", blockedApplies: "live/dev live/prod",
	},
	{name: "variable of a unit", config: "roots: [{dir: '**'}, {dir: units, vars: {any: x}, unstable: [a.b.c]}]\n"},
	{
		name:     "backend_config without a backend",
		config:   "roots: [{dir: '**'}, {dir: modules/vpc, backend_config: {key: k}}]\n",
		expected: "roots.1.backend_config", blockedPlans: "modules/vpc", blockedApplies: "modules/vpc",
	},
	{
		name:     "unmatched unstable",
		config:   "roots: [{dir: '**'}, {dir: live/prod, unstable: [aws_instance.webb.ami, output.built]}]\n",
		expected: "roots.1.unstable.0 roots.1.unstable.1",
	},
	{
		name:     "unmatched inputs",
		config:   "roots: [{dir: '**'}, {dir: sandbox, inputs: [scripts/*.sh, ../../outside]}]\n",
		expected: "roots.1.inputs.0 roots.1.inputs.1", blockedPlans: "sandbox", blockedApplies: "sandbox",
	},
	{
		name: "auth for an Op of other roots",
		config: "roots: [{dir: '**'}, {dir: sandbox, auth: {plan: " + awsAuth + ", apply: {}}}]\n" +
			"ops: {plan: {kind: plan, roots: [live/*]}, apply: {kind: apply}}",
		expected: "roots.1.auth.apply? roots.1.auth.plan",
	},
	{
		name: "misspelled mask", config: "exclude: [units]\nmask: {variables: [db_pasword, API_KEY, SET_KEY]}\n",
		environment: map[string]string{"SET_KEY": "x"},
		expected:    "mask.variables.0 mask.variables.1?", blockedPlans: "live/prod", blockedApplies: "live/prod",
	},

	{
		name:     "one unmatched root of an Op",
		config:   "ops: {plan: {kind: plan, roots: [sandbox, gone]}, apply: {kind: apply}}",
		expected: "ops.plan.roots", blockedPlans: allRoots,
	},
	{
		name: "roots of a destroy", config: "ops: {destroy: {kind: destroy, roots: [old, typo]}}",
		removedRoots: []string{"old"}, expected: "ops.destroy.roots.1?",
	},
	{
		name: "ignore rules",
		config: `ops: {drift: {kind: watch, roots: [live/*], ignore: [
  {address: aws_instance.*}, {address: aws_instanse.web}, {address: "*", roots: [sandbox]}]}}`,
		expected: "ops.drift.ignore.1.address ops.drift.ignore.2.roots.0",
	},
	{
		name: "rollout",
		config: `ops: {move: {kind: rollout, upgrade: true, detail: full, rollout: {module: m, from: [v1], to: v2,
  canaries: [x], skip: [sandbox, y], depends_on: {sandbox: [z]}, pin_files: {w: pins.hcl}}}}`,
		expected: "ops.move.detail ops.move.rollout.canaries.0 ops.move.rollout.depends_on.sandbox.0 " +
			"ops.move.rollout.pin_files.0 ops.move.rollout.skip.1 ops.move.upgrade",
	},
	{
		name: "steps",
		config: `ops: {check: {kind: steps, roots: [sandbox], profiles: {slow: {timeout: 1m}},
  phases: [{name: Plan, steps: [{plan: sandbx}]}]}}`,
		expected: "ops.check.phases.0.steps.0 ops.check.profiles.slow? ops.check.roots",
	},
	{
		name:     "keys of another kind or forge",
		config:   "forge: forgejo\nops: {apply: {kind: apply, labels: [a], environment: e}}",
		expected: "ops.apply.environment? ops.apply.labels",
	},
	{
		name:     "scheduled watch that cannot open an issue",
		config:   "ops: {drift: {kind: watch, trigger: {schedule: 0 6 * * *, pull_request: []}}}",
		expected: "ops.drift.trigger?",
	},

	{
		name: "TF_WORKSPACE in variables",
		config: "roots: [{dir: sandbox, workspaces: [dev, prod]}]\nexclude: [live, units]\n" +
			"ops: {plan: {kind: plan}, apply: {kind: apply, variables: {TF_WORKSPACE: prod}}}",
		expected: "ops.apply.variables.TF_WORKSPACE", blockedApplies: "sandbox@dev",
	},
	{name: "TF_WORKSPACE that agrees", config: "ops: {apply: {kind: apply, variables: {TF_WORKSPACE: default}}}"},
	{
		name: "TF_WORKSPACE from the forge", config: "ops: {apply: {kind: apply, variables: {TF_WORKSPACE: {var: W}}}}",
		expected: "ops.apply.variables.TF_WORKSPACE", blockedApplies: allRoots,
	},
	{name: "pass_env", config: "ops: {plan: {kind: plan, pass_env: [TF_DATA_DIR]}}", expected: "ops.plan.pass_env.0"},
	{
		name:        "TF_DATA_DIR in the environment",
		environment: map[string]string{"TF_DATA_DIR": "/data", "TF_INPUT": "false"},
		expected:    "environment", blockedPlans: allRoots, blockedApplies: allRoots,
	},
	{
		name: "a filter of units in the environment", environment: map[string]string{"TG_QUEUE_EXCLUDE_DIR": "units"},
		expected: "environment", blockedPlans: "units", blockedApplies: "units",
	},
	{
		name: "a filter of units in variables", config: "ops: {apply: {kind: apply, variables: {TG_FILTER: app}}}",
		expected: "ops.apply.variables.TG_FILTER", blockedApplies: "units",
	},
	{
		name: "another engine for Terragrunt", environment: map[string]string{"TG_TF_PATH": "/usr/bin/terraform"},
		expected: "environment", blockedPlans: "units", blockedApplies: "units",
	},
	{
		name: "binary overrides the machine's default", config: "binary: terraform\n",
		environment: map[string]string{"TG_TF_PATH": "tofu"}, expected: "environment",
	},
	{name: "log level", environment: map[string]string{"TG_LOG_LEVEL": "debug"}, expected: "environment"},
	{
		name: "variables that are replaced or withheld",
		config: "ops: {plan: {kind: plan, auth: " + awsAuth +
			", variables: {AWS_REGION: us-east-1, GITHUB_TOKEN: {secret: T}, SLUICE_OP: x}}}",
		expected:     "ops.plan.variables.AWS_REGION ops.plan.variables.GITHUB_TOKEN? ops.plan.variables.SLUICE_OP",
		blockedPlans: allRoots,
	},
}

func TestCheck(t *testing.T) {
	repo, _, err := git.Open(t.Context(), testenv.NewCheckout(t, repositoryFiles).Dir)
	if err != nil {
		t.Fatal(err)
	}
	tree, err := repo.ReadWorkTree(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer tree.Close()
	for _, test := range testCases {
		t.Run(test.name, func(t *testing.T) {
			config, repository := loadRepository(t, tree, test)
			findings := speccheck.Check(config, repository)
			actual := []string{
				formatKeys(findings),
				listBlockedRoots(config, "plan", repository, findings),
				listBlockedRoots(config, "apply", repository, findings),
			}
			if diff := cmp.Diff([]string{test.expected, test.blockedPlans, test.blockedApplies}, actual); diff != "" {
				t.Errorf("keys, blocked plans and applies (-expected +actual):\n%s\n%v", diff, findings)
			}
		})
	}
}

func loadRepository(t *testing.T, tree *git.Tree, test testCase) (*spec.Spec, speccheck.Repository) {
	t.Helper()
	if !strings.Contains(test.config, "ops:") {
		test.config += defaultOps
	}
	config, err := spec.Parse(spec.FileName, []byte(test.config))
	if err != nil {
		t.Fatal(err)
	}
	inspection, err := roots.Inspect(t.Context(), tree, ".", config)
	if err != nil {
		t.Fatal(err)
	}
	if fatal := speccheck.FindFatalProblems(inspection.Problems, "apply"); len(fatal) > 0 {
		t.Fatal(fatal)
	}
	repository, err := inspection.BuildInventory(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	repository.LayoutProblems = inspection.Problems
	repository.Forge = config.Forge
	repository.Environment = test.environment
	repository.RemovedRoots = test.removedRoots
	return config, repository
}

func formatKeys(findings speccheck.Findings) string {
	var keys []string
	for _, finding := range findings {
		switch {
		case finding.Path == "":
			keys = append(keys, "environment")
		case finding.IsWarning:
			keys = append(keys, finding.Path+"?")
		default:
			keys = append(keys, finding.Path)
		}
	}
	slices.Sort(keys)
	return strings.Join(keys, " ")
}

func listBlockedRoots(
	config *spec.Spec, opName string, repository speccheck.Repository, findings speccheck.Findings,
) string {
	op, err := config.GetOp(opName)
	if err != nil {
		return ""
	}
	var names []string
	for _, root := range repository.Roots {
		if len(findings.FindBlockingProblems(speccheck.Task{Op: op, IsApply: op.IsGated(), Root: root})) > 0 {
			names = append(names, root.Name)
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestFindFatalProblems(t *testing.T) {
	problems := spec.Problems{
		{Path: "roots.0.depends_on.1"}, {Path: "canaries.0"}, {Path: "ops.plan.depends"}, {Path: "ops.apply.roots"},
		{Path: "ops.apply.depends"}, {Path: "roots.2.name"}, {File: "app/main.tf"},
	}
	if diff := cmp.Diff(problems[4:], speccheck.FindFatalProblems(problems, "apply")); diff != "" {
		t.Errorf("-expected +actual:\n%s", diff)
	}
}
