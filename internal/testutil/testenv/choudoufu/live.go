package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
)

// keyAttributes maps each supported resource type to the attribute that matches a declaration with a cloud resource.
var keyAttributes = map[string]string{vpcType: "cidr_block", logGroupType: "name"}

const tagCommandFormat = "aws ec2 create-tags --resources '%s' --tags 'Key=tofu-estate,Value=%s' " +
	"'Key=tofu-address,Value=%s' --region 'us-east-1' --endpoint-url '%s'"

func getAddress(block *hclwrite.Block) string { return strings.Join(block.Labels(), ".") }

// runLivePlan imitates "choudoufu live-plan": it compares the root's declarations with the tagged resources.
func (r *root) runLivePlan(args []string) error {
	flags := newFlagSet()
	flags.Bool("detailed-exitcode", false, "")
	flags.Bool("input", true, "")
	planArgs := []string{"plan", "-no-color", "-detailed-exitcode"}
	flags.Func("var-file", "", func(file string) error {
		planArgs = append(planArgs, "-var-file="+file)
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return err
	}
	unowned, adoptable, err := r.findUnownedResources()
	if err != nil {
		return err
	}
	// If any resource is not owned by the estate, the plan would create it. The exit code is then known to be 2, so
	// tofu and the aws provider need not start.
	exitCode := 2
	if len(unowned)+len(adoptable) == 0 {
		exitCode = getExitCode(r.runTofu(io.Discard, planArgs...))
	}
	if exitCode == 1 {
		return exitCodeError(1)
	}
	fmt.Println("Reading the live system...")
	return printJSON(jsonObject{
		"estate": r.estate, "choudoufu_version": getVersion(), "bound": nil, "unowned": unowned, "adoptable": adoptable,
	}, exitCode)
}

// findUnownedResources returns the rows of live-plan for the cloud resources that match a declaration of r but do not
// have its estate's tag.
func (r *root) findUnownedResources() (unowned, adoptable []jsonObject, err error) {
	for _, block := range r.resources {
		resourceType, address := block.Labels()[0], getAddress(block)
		keyAttribute := keyAttributes[resourceType]
		if keyAttribute == "" {
			continue
		}
		candidates, err := listCloudResources()
		if err != nil {
			return nil, nil, err
		}
		key := getStringAttribute(block.Body(), keyAttribute)
		for _, candidate := range candidates {
			owner := candidate.tags["tofu-estate"]
			if candidate.kind != resourceType || candidate.key != key || owner == r.estate {
				continue
			}
			row := jsonObject{"addr": address, "type": resourceType, "identity": candidate.id}
			if owner == "" {
				row["adopt_tofu_estate"] = r.estate
				row["adopt_tofu_address"] = address
			} else {
				row["tofu_estate"] = owner
			}
			if resourceType == logGroupType {
				unowned = append(unowned, row)
			} else if owner == "" && os.Getenv("TOFU_LIVE_COLLECT_UNCLAIMED") == "1" {
				row["matched"] = []jsonObject{{"attribute": keyAttribute, "value": key}}
				endpoint := os.Getenv("AWS_ENDPOINT_URL")
				row["adopt_command"] = fmt.Sprintf(tagCommandFormat, candidate.id, r.estate, address, endpoint)
				adoptable = append(adoptable, row)
			}
		}
	}
	return unowned, adoptable, nil
}

func (r *root) runLiveLs(args []string) error {
	flags := newFlagSet()
	estate := flags.String("estate", "", "")
	flags.Bool("consistent", false, "")
	if err := flags.Parse(args); err != nil || *estate == "" {
		return fmt.Errorf("live-ls needs -estate, and no unknown flag: %w", err)
	}
	var items, gaps []jsonObject
	resources, listErr := listCloudResources()
	for _, resource := range resources {
		if resource.tags["tofu-estate"] == *estate {
			items = append(items, jsonObject{
				"id": resource.arn, "type": resource.kind, "address": resource.tags["tofu-address"],
				"source": "tagging", "tags": resource.tags,
			})
		}
	}
	for _, block := range r.resources {
		if resourceType := block.Labels()[0]; resourceType == "terraform_data" && flags.NArg() > 0 {
			gaps = append(gaps, jsonObject{"address": getAddress(block), "type": resourceType, "rung": "record"})
		}
	}
	err := printJSON(jsonObject{"estate": *estate, "items": items, "gaps": gaps}, 0)
	if listErr != nil {
		warnings := os.Stdout
		if isAtLeastMinorVersion("16") {
			warnings = os.Stderr
		}
		fmt.Fprintf(warnings, "\nWarning: Tagging index unavailable\n\n%v\n", listErr)
	}
	return err
}

// runLiveCheck implements the live-check command. It has only one rule, which the real program does not have: it
// refuses a resource that is named "blocked".
func (r *root) runLiveCheck(args []string) error {
	if err := newFlagSet().Parse(args); err != nil {
		return err
	}
	var instances []jsonObject
	exitCode := 0
	for _, block := range r.resources {
		instance := jsonObject{"address": getAddress(block)}
		if block.Labels()[1] == "blocked" {
			instance["refused"] = true
			instance["rule"] = "no-identity"
			instance["reason"] = "nothing identifies it"
			exitCode = 1
		}
		instances = append(instances, instance)
	}
	references, _ := r.listReferences()
	return printJSON(jsonObject{
		"references": references, "estate": r.estate, "instances": instances,
		"blocked": exitCode == 1, "exit_code": exitCode,
	}, exitCode)
}
