package main

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

const (
	vpcType      = "aws_vpc"
	logGroupType = "aws_cloudwatch_log_group"
)

// cloudResource is a resource in moto. key is the value by which a declaration is matched with it.
type cloudResource struct {
	kind, id, arn, key string
	tags               map[string]string
}

func listCloudResources() ([]cloudResource, error) {
	var ec2 struct {
		VPCs []struct {
			ID   string `xml:"vpcId"`
			CIDR string `xml:"cidrBlock"`
			Tags []struct {
				Key   string `xml:"key"`
				Value string `xml:"value"`
			} `xml:"tagSet>item"`
		} `xml:"vpcSet>item"`
	}
	var logs struct {
		LogGroups []struct{ LogGroupName string }
	}
	err := errors.Join(
		callMoto("ec2", "", "Action=DescribeVpcs&Version=2016-11-15", &ec2),
		callMoto("logs", "DescribeLogGroups", "{}", &logs),
	)
	var resources []cloudResource
	for _, vpc := range ec2.VPCs {
		tags := map[string]string{}
		for _, tag := range vpc.Tags {
			tags[tag.Key] = tag.Value
		}
		arn := "arn:aws:ec2:us-east-1:123456789012:vpc/" + vpc.ID
		resources = append(resources, cloudResource{vpcType, vpc.ID, arn, vpc.CIDR, tags})
	}
	for _, group := range logs.LogGroups {
		var listed struct{ Tags map[string]string }
		name := group.LogGroupName
		err = errors.Join(err, callMoto("logs", "ListTagsLogGroup", fmt.Sprintf(`{"logGroupName":%q}`, name), &listed))
		arn := "arn:aws:logs:us-east-1:123456789012:log-group:" + name
		resources = append(resources, cloudResource{logGroupType, name, arn, name, listed.Tags})
	}
	return resources, err
}

// callMoto posts body to the AWS service in moto, and decodes the response into result. It uses the JSON protocol if
// operation is set, and otherwise the query protocol, which responds with XML.
func callMoto(service, operation, body string, result any) error {
	request, err := http.NewRequest(http.MethodPost, os.Getenv("AWS_ENDPOINT_URL"), strings.NewReader(body))
	if err != nil {
		return err
	}
	// Moto finds the service in the signature's scope, and checks nothing else.
	credential := "testing/20260101/us-east-1/" + service + "/aws4_request"
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential="+credential+", SignedHeaders=host, Signature=0")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	unmarshal := xml.Unmarshal
	if operation != "" {
		unmarshal = json.Unmarshal
		request.Header.Set("Content-Type", "application/x-amz-json-1.1")
		request.Header.Set("X-Amz-Target", "Logs_20140328."+operation)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return errors.Join(err, errors.New(response.Status))
	}
	return unmarshal(data, result)
}
