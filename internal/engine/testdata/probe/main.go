// Command probe is a provider of protocol 6 for tests. It reports where it runs, and waits or crashes on request.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/action"
	actionschema "github.com/hashicorp/terraform-plugin-framework/action/schema"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	providerschema "github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

func main() {
	logEvent("start")
	newProbe := func() provider.Provider { return probe{} }
	options := providerserver.ServeOpts{Address: "example.test/sluice/probe"}
	if err := providerserver.Serve(context.Background(), newProbe, options); err != nil {
		log.Fatal(err)
	}
}

// logEvent appends an event and this process's id to the file named by PROBE_LOG.
func logEvent(event string) {
	if file, err := os.OpenFile(os.Getenv("PROBE_LOG"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
		fmt.Fprintln(file, event, os.Getpid())
		file.Close()
	}
}

// label is global, so two instances that shared a process would overwrite each other's.
var label types.String

type probe struct{}

func (probe) Metadata(_ context.Context, _ provider.MetadataRequest, response *provider.MetadataResponse) {
	response.TypeName = "probe"
}

func (probe) Schema(_ context.Context, _ provider.SchemaRequest, response *provider.SchemaResponse) {
	response.Schema.Attributes = map[string]providerschema.Attribute{
		"label":    providerschema.StringAttribute{Optional: true},
		"key_file": providerschema.StringAttribute{Optional: true},
	}
}

func (probe) ValidateConfig(
	ctx context.Context, request provider.ValidateConfigRequest, response *provider.ValidateConfigResponse,
) {
	logEvent("validate")
	var file types.String
	response.Diagnostics.Append(request.Config.GetAttribute(ctx, path.Root("key_file"), &file)...)
	if _, err := os.Stat(file.ValueString()); err != nil && !file.IsNull() {
		response.Diagnostics.AddError("No key file", "")
	}
	if os.Getenv("PROBE_CREDENTIAL") == "revoked" {
		response.Diagnostics.AddError("Revoked credential", "")
	}
}

func (probe) Configure(ctx context.Context, request provider.ConfigureRequest, response *provider.ConfigureResponse) {
	logEvent("configure")
	fmt.Print(strings.Repeat("more than a pipe holds\n", 10_000))
	response.Diagnostics.Append(request.Config.GetAttribute(ctx, path.Root("label"), &label)...)
}

func (probe) DataSources(context.Context) []func() datasource.DataSource { return nil }

func (probe) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{func() resource.Resource { return probeResource{} }}
}

func (probe) Functions(context.Context) []func() function.Function {
	return []func() function.Function{func() function.Function { return uppercaseFunction{} }}
}

func (probe) Actions(context.Context) []func() action.Action {
	return []func() action.Action{func() action.Action { return countAction{} }}
}

type probeResource struct{}

type resourceModel struct {
	// OnCreate is "crash", "wait" to fail when stopped, or "finish" to succeed when stopped.
	OnCreate types.String `tfsdk:"on_create"`
	// Context reports the provider process's executable, directory, credential and label.
	Context types.String `tfsdk:"context"`
}

func (probeResource) Metadata(_ context.Context, _ resource.MetadataRequest, response *resource.MetadataResponse) {
	response.TypeName = "probe_resource"
}

func (probeResource) Schema(_ context.Context, _ resource.SchemaRequest, response *resource.SchemaResponse) {
	response.Schema.Attributes = map[string]schema.Attribute{
		"on_create": schema.StringAttribute{Optional: true},
		"context":   schema.StringAttribute{Computed: true},
	}
}

func (probeResource) ModifyPlan(
	ctx context.Context, request resource.ModifyPlanRequest, response *resource.ModifyPlanResponse,
) {
	if request.Plan.Raw.IsNull() {
		return
	}
	dir, _ := os.Getwd()
	processContext := strings.Join([]string{
		filepath.Base(os.Args[0]), filepath.Base(dir), os.Getenv("PROBE_CREDENTIAL"), label.ValueString(),
	}, " ")
	response.Diagnostics.Append(response.Plan.SetAttribute(ctx, path.Root("context"), processContext)...)
}

func (probeResource) Create(ctx context.Context, request resource.CreateRequest, response *resource.CreateResponse) {
	var model resourceModel
	response.Diagnostics.Append(request.Plan.Get(ctx, &model)...)
	switch behaviour := model.OnCreate.ValueString(); behaviour {
	case "crash":
		panic("the probe was asked to crash")
	case "wait", "finish":
		logEvent("waiting")
		<-ctx.Done()
		logEvent("stopped")
		time.Sleep(300 * time.Millisecond) // Long enough for a second interrupt or a kill to arrive.
		if behaviour == "wait" {
			response.Diagnostics.AddError("Stopped while waiting", "")
			return
		}
	}
	response.State.Raw = request.Plan.Raw
}

func (probeResource) Update(_ context.Context, request resource.UpdateRequest, response *resource.UpdateResponse) {
	response.State.Raw = request.Plan.Raw
}
func (probeResource) Read(context.Context, resource.ReadRequest, *resource.ReadResponse)       {}
func (probeResource) Delete(context.Context, resource.DeleteRequest, *resource.DeleteResponse) {}

type uppercaseFunction struct{}

func (uppercaseFunction) Metadata(_ context.Context, _ function.MetadataRequest, response *function.MetadataResponse) {
	response.Name = "uppercase"
}

func (uppercaseFunction) Definition(
	_ context.Context, _ function.DefinitionRequest, response *function.DefinitionResponse,
) {
	response.Definition = function.Definition{
		Parameters: []function.Parameter{function.StringParameter{Name: "text"}},
		Return:     function.StringReturn{},
	}
}

func (uppercaseFunction) Run(ctx context.Context, request function.RunRequest, response *function.RunResponse) {
	var text string
	response.Error = request.Arguments.Get(ctx, &text)
	if response.Error == nil {
		response.Error = response.Result.Set(ctx, strings.ToUpper(text))
	}
}

// countAction is an action, whose progress is a stream of messages.
type countAction struct{}

func (countAction) Metadata(_ context.Context, _ action.MetadataRequest, response *action.MetadataResponse) {
	response.TypeName = "probe_count"
}

func (countAction) Schema(_ context.Context, _ action.SchemaRequest, response *action.SchemaResponse) {
	response.Schema = actionschema.Schema{}
}

func (countAction) Invoke(_ context.Context, _ action.InvokeRequest, response *action.InvokeResponse) {
	for _, number := range []string{"one", "two", "three"} {
		response.SendProgress(action.InvokeProgressEvent{Message: "counted " + number})
	}
}
