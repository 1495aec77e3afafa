package query_test

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/internal/graph"
	"github.com/sluice-ci/sluice/internal/graph/query"
	"github.com/sluice-ci/sluice/internal/testutil/testenv"
)

const schemaFile = repositoryDir + "/schema/graph.schema.json"

func TestEveryViewMatchesTheSchemaAndIsConsistent(t *testing.T) {
	t.Parallel()
	schema, err := jsonschema.NewCompiler().Compile(schemaFile)
	requireNoError(t, err)
	sourceFiles := files{
		"sluice.yml": `
roots: [{dir: r}, {dir: s, vars: {a: {root: r, output: x}}}, {dir: broken}]
ops: {plan: {kind: plan, shards: 2}, apply: {kind: apply}}`,
		"broken/main.tf": "resource {",
		".gitlab-ci.yml": "a: {script: sluice run plan}\nb: {needs: [a, c]}",
	}
	random := rand.New(rand.NewPCG(3, 0))
	generateModule(random, sourceFiles, "r", 0)
	generateModule(random, sourceFiles, "s", 0)
	project := openProject(t, testenv.NewCheckout(t, sourceFiles).Dir)

	allEdges := buildGraph(t, project, query.Options{Detail: 3}).Edges
	views := []query.Options{{Components: true, Projection: forge.Forgejo}, {Traffic: "1 rps", Detail: 2}}
	filters := []string{"", "lexicon:gitlab", "stack:s", "blast:op:plan", "blast:" + allEdges[len(allEdges)/2].To}
	for _, filter := range filters {
		for detail := range 4 {
			views = append(views, query.Options{Filter: filter, Detail: detail})
		}
	}
	// lowerDetailAttrs holds, by node ID, the attributes at the previous detail level of the same filter.
	lowerDetailAttrs := map[string]graph.Attrs{}
	for _, options := range views {
		view := buildGraph(t, project, options)
		document, err := jsonschema.UnmarshalJSON(strings.NewReader(encodeJSON(t, view)))
		requireNoError(t, err)
		requireNoError(t, schema.Validate(document))
		checkNodeIDs(t, options, view)

		if options.Detail == 0 {
			clear(lowerDetailAttrs)
		}
		for _, node := range view.Nodes {
			for name, value := range lowerDetailAttrs[node.ID] {
				if encodeJSON(t, value) != encodeJSON(t, node.Attrs[name]) {
					t.Errorf("%+v: attribute %s of node %s differs from the lower detail level", options, name, node.ID)
				}
			}
			lowerDetailAttrs[node.ID] = node.Attrs
		}
	}
}

// checkNodeIDs checks that view has nodes, that their IDs are unique, and that it refers to no other ID.
func checkNodeIDs(t *testing.T, options query.Options, view *graph.Graph) {
	t.Helper()
	hasNode := map[string]bool{}
	for _, node := range view.Nodes {
		hasNode[node.ID] = true
	}
	if len(hasNode) != len(view.Nodes) || len(hasNode) == 0 {
		t.Errorf("%+v: %d nodes have %d distinct IDs", options, len(view.Nodes), len(hasNode))
	}
	for _, id := range listReferencedIDs(t, view) {
		if !hasNode[id] {
			t.Errorf("%+v: %s is referenced, but is not a node", options, id)
		}
	}
}

// listReferencedIDs returns the node IDs in the edges, dangling references, groups and attributes of view.
func listReferencedIDs(t *testing.T, view *graph.Graph) []string {
	var ids []string
	for _, edge := range view.Edges {
		ids = append(ids, edge.From, edge.To)
	}
	for _, dangling := range view.Dangling {
		ids = append(ids, dangling.From)
	}
	var groupings map[string]graph.NodeIDsByKey
	requireNoError(t, json.Unmarshal([]byte(encodeJSON(t, view.Groups)), &groupings))
	for _, grouping := range groupings {
		for _, memberIDs := range grouping {
			ids = append(ids, memberIDs...)
		}
	}
	refPattern := regexp.MustCompile(`"\$ref":(\[.*?\])`)
	for _, match := range refPattern.FindAllStringSubmatch(encodeJSON(t, view.Nodes), -1) {
		var producerIDs []string
		requireNoError(t, json.Unmarshal([]byte(match[1]), &producerIDs))
		ids = append(ids, producerIDs...)
	}
	return ids
}

// The schema allows unknown fields, so validation cannot detect a field that the schema lacks.
func TestSchemaHasEveryField(t *testing.T) {
	t.Parallel()
	schema, err := os.ReadFile(schemaFile)
	requireNoError(t, err)
	var checkType func(reflect.Type)
	checkType = func(goType reflect.Type) {
		switch goType.Kind() {
		case reflect.Slice, reflect.Pointer:
			checkType(goType.Elem())
		case reflect.Struct:
			for field := range goType.Fields() {
				checkType(field.Type)
				jsonName, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				if jsonName != "-" && !strings.Contains(string(schema), `"`+jsonName+`": {`) {
					t.Errorf("%s lacks %s.%s", schemaFile, goType.Name(), jsonName)
				}
			}
		}
	}
	checkType(reflect.TypeFor[graph.Graph]())
}
