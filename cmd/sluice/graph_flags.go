package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-ci/sluice/internal/graph/draw"
	"github.com/sluice-ci/sluice/internal/textutil"
	"github.com/sluice-ci/sluice/ops"
)

const (
	envFlagUsage       = "include only the roots of this `workspace`, and the roots without workspaces"
	namespaceFlagUsage = "the namespace `name` for Kubernetes resources that set none"
)

// graphFormat is a value of --format.
type graphFormat string

const (
	formatIR      = "ir"
	formatMermaid = "mermaid"
	formatDOT     = "dot"
	formatLayout  = "layout"
	formatSVG     = "svg"
	formatHTML    = "html"
)

func (graphFormat) Values() []string {
	return []string{formatIR, formatMermaid, formatDOT, formatLayout, formatSVG, formatHTML}
}

// layoutEngine is a value of --layout-engine.
type layoutEngine string

const engineGraphviz = "graphviz"

// Values lists the valid values of --layout-engine. "dagre" is an alias of "builtin", which computes the same type of
// layered layout.
func (layoutEngine) Values() []string { return []string{"builtin", "dagre", engineGraphviz} }

// graphFlags holds the flag values of "sluice graph".
type graphFlags struct {
	ops.GraphOptions
	format       graphFormat
	layoutEngine layoutEngine
	// paramAssignments has the NAME=VALUE arguments of --param.
	paramAssignments []string
	paramsFile       string
	// nodeSizesArg is the argument of --node-sizes, from which completeOptions sets nodeSizes.
	nodeSizesArg string
	nodeSizes    draw.Sizes
}

func (f *graphFlags) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.BoolVar(&f.Components, "stacks", false, "print the order of the roots; with --format, draw each as one node")
	flags.BoolVar(&f.Components, "components", false, "an alias of --stacks")
	addEnumFlag(command, &f.format, "format", "print the whole graph in this format")
	flags.IntVar(&f.Detail, "detail", 2, "the detail `level`: 0 roots, 1 module calls, 2 resources, 3 all attributes")
	flags.StringVar(&f.Filter, "lens", "",
		"include only the nodes that match this `filter`: lexicon:NAME, stack:ROOT or blast:NODE")
	flags.BoolVar(&f.Up, "up", false, "with --lens blast:NODE, include only the dependencies of NODE")
	flags.BoolVar(&f.Down, "down", false, "with --lens blast:NODE, include only the dependents of NODE")
	flags.StringVar(&f.Workspace, "env", "", envFlagUsage)
	flags.StringArrayVar(&f.paramAssignments, "param", nil, "set an input variable, as `name=value`; may be repeated")
	flags.StringVar(&f.paramsFile, "params-file", "", "read input variables from this JSON `file`")
	flags.StringVar(&f.Namespace, "namespace", "", namespaceFlagUsage)
	flags.BoolVar(&f.Live, "live", false, "graph the resources in the roots' states")
	flags.StringVar(&f.At, "at", "", "graph the snapshot at this `commit` of the ledger's branch, or at latest")
	flags.BoolVar(&f.Overlay, "overlay", false, "compare --live or --at with the source code")
	addEnumFlag(command, &f.Anchor, "overlay-anchor", "the graph from which --overlay takes its edges")
	flags.StringVar(&f.Traffic, "traffic", "",
		"request predictions for this traffic `level` from the engine in SLUICE_BEHAVIOUR_ENGINE")
	addEnumFlag(command, &f.Projection, "projection", "add this forge's jobs to --components --format ir")
	flags.StringVar(&f.nodeSizesArg, "node-sizes", "",
		"the node `sizes` for --format layout, as {\"ID\": {\"w\": 180, \"h\": 60}}, @FILE, or - for stdin")
	addEnumFlag(command, &f.layoutEngine, "layout-engine", "the layout algorithm for --format layout")
}

// includesAttributes reports whether the output format contains the attributes of nodes.
func (f *graphFlags) includesAttributes() bool { return f.format == formatIR || f.format == formatHTML }

// validate returns an error if a flag of command has no effect in combination with the other flags, or if --traffic,
// --at, --lens or --env is set to an empty value.
func (f *graphFlags) validate(command *cobra.Command) error {
	for _, rule := range []struct {
		flags       []string
		requirement string
		isSatisfied bool
	}{
		{[]string{"projection"}, "--components --format ir", f.format == formatIR && f.Components},
		{[]string{"node-sizes", "layout-engine"}, "--format layout", f.format == formatLayout},
		{[]string{"traffic"}, "--format ir or html", f.includesAttributes()},
		{
			[]string{"detail", "lens", "up", "down", "namespace", "live", "at", "overlay", "overlay-anchor"},
			"--format", f.format != "",
		},
		{[]string{"env", "param", "params-file"}, "--format or --stacks", f.format != "" || f.Components},
		{[]string{"detail"}, "the graph of resources; remove --stacks and --components", !f.Components},
		{
			[]string{"json"},
			"--format ir, --format layout or no --format",
			f.format == "" || f.format == formatIR || f.format == formatLayout,
		},
	} {
		if index := slices.IndexFunc(rule.flags, command.Flags().Changed); index >= 0 && !rule.isSatisfied {
			return fmt.Errorf("--%s needs %s", rule.flags[index], rule.requirement)
		}
	}
	for _, name := range []string{"traffic", "at", "lens", "env"} {
		if flag := command.Flag(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty; set a value, or remove the flag", name)
		}
	}
	return nil
}

// completeOptions sets the fields that are derived from flags, reading stdin and files where the flags refer to them.
func (f *graphFlags) completeOptions(stdin io.Reader) error {
	f.OmitAttributes = !f.includesAttributes()
	var nodeSizesErr error
	if err := f.loadNodeSizes(stdin); err != nil {
		nodeSizesErr = fmt.Errorf("--node-sizes: %w", err)
	}
	return errors.Join(nodeSizesErr, f.loadParams())
}

// loadNodeSizes sets f.nodeSizes from the argument of --node-sizes, which is JSON text, @FILE, or "-" to read stdin. It
// does nothing if the argument is empty.
func (f *graphFlags) loadNodeSizes(stdin io.Reader) error {
	data := []byte(f.nodeSizesArg)
	var err error
	switch file, isFile := strings.CutPrefix(f.nodeSizesArg, "@"); {
	case f.nodeSizesArg == "":
		return nil
	case f.nodeSizesArg == "-":
		data, err = io.ReadAll(stdin)
	case isFile:
		data, err = os.ReadFile(file)
	}
	if err != nil {
		return err
	}
	if decodeJSON(data, &f.nodeSizes) != nil {
		return errors.New(`the value is not JSON such as {"ID": {"w": 180, "h": 60}}; for a file, write @FILE`)
	}
	return f.nodeSizes.Validate()
}

// loadParams sets f.Params from --params-file and then from --param, which takes precedence.
func (f *graphFlags) loadParams() error {
	if f.paramsFile != "" {
		data, err := os.ReadFile(f.paramsFile)
		if err != nil {
			return fmt.Errorf("--params-file: %w", err)
		}
		if decodeJSON(data, &f.Params) != nil {
			return fmt.Errorf(`--params-file: %s is not a JSON object such as {"size": 3}`, f.paramsFile)
		}
	}
	for _, assignment := range f.paramAssignments {
		name, value, err := parseParam(assignment)
		if err != nil {
			return err
		}
		if f.Params == nil {
			f.Params = map[string]json.RawMessage{}
		}
		f.Params[name] = value
	}
	return nil
}

// parseParam splits assignment, a NAME=VALUE argument of --param, and returns the value as JSON. A list or an object
// must already be JSON. As with the engine's -var flag, any other value is a string, which is later converted to the
// variable's type.
func parseParam(assignment string) (name string, value json.RawMessage, err error) {
	name, text, ok := strings.Cut(assignment, "=")
	switch {
	case !ok || name == "":
		return "", nil, errors.New(
			"a --param argument lacks a name or an equals sign; --param takes name=value, such as --param size=3")
	case !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, "{"):
		value, err = json.Marshal(text)
		return name, value, err
	case !json.Valid([]byte(text)):
		return "", nil, fmt.Errorf(
			"--param %s: the value is not valid JSON; a list or an object must be written as JSON", name)
	}
	return name, json.RawMessage(text), nil
}

// decodeJSON converts data to UTF-8 text with [textutil.DecodeText], and unmarshals that text into target.
func decodeJSON(data []byte, target any) error {
	text, err := textutil.DecodeText(data)
	if err != nil {
		return err
	}
	return json.Unmarshal(text, target)
}
