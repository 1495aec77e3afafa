package objectstore

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
)

// Settings select a store's endpoint and region, and the identity that accesses it. The keys are the names of AWS's
// environment variables.
type Settings map[string]string

// These settings have no environment variable. Only a backend's configuration sets them.
const (
	assumeRoleARNKey = "assume_role.role_arn"
	externalIDKey    = "assume_role.external_id"
)

// ParseEnviron returns the AWS_ variables among the NAME=VALUE pairs in environ. The last value of a name is used.
func ParseEnviron(environ []string) Settings {
	settings := Settings{}
	for _, variable := range environ {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			settings[name] = strings.TrimSpace(value)
		}
	}
	return settings
}

// WithEndpoint sets the S3 endpoint and the region in s, and returns s. An empty argument keeps the current value.
func (s Settings) WithEndpoint(endpoint, region string) Settings {
	s.overrideValue("AWS_ENDPOINT_URL_S3", endpoint)
	s.overrideValue("AWS_REGION", region)
	return s
}

// WithBackendConfig overrides s with config, the arguments of an s3 backend, and returns s. As in the engines, an
// argument takes precedence over an environment variable.
func (s Settings) WithBackendConfig(config map[string]string) Settings {
	const webIdentity = "assume_role_with_web_identity."
	if cmp.Or(config["access_key"], config["profile"], config[webIdentity+"role_arn"]) != "" {
		// The backend selects its own identity, so the credentials from the environment must be cleared.
		s["AWS_ACCESS_KEY_ID"] = config["access_key"]
		s["AWS_SECRET_ACCESS_KEY"] = config["secret_key"]
		s["AWS_SESSION_TOKEN"] = config["token"]
		s["AWS_ROLE_ARN"] = config[webIdentity+"role_arn"]
	}
	s.overrideValue("AWS_PROFILE", config["profile"])
	s.overrideValue("AWS_WEB_IDENTITY_TOKEN_FILE", config[webIdentity+"web_identity_token_file"])
	s.overrideValue("AWS_ENDPOINT_URL_STS", cmp.Or(config["endpoints.sts"], config["sts_endpoint"]))
	s.overrideValue(assumeRoleARNKey, cmp.Or(config[assumeRoleARNKey], config["role_arn"]))
	s.overrideValue(externalIDKey, cmp.Or(config[externalIDKey], config["external_id"]))
	endpoint := cmp.Or(config["endpoints.s3"], config["endpoint"], s["AWS_ENDPOINT_URL_S3"], s["AWS_S3_ENDPOINT"])
	return s.WithEndpoint(endpoint, config["region"])
}

// overrideValue sets key to value, unless value is empty.
func (s Settings) overrideValue(key, value string) {
	if value != "" {
		s[key] = value
	}
}

func (s Settings) getRegion() string {
	return cmp.Or(s["AWS_REGION"], s["AWS_DEFAULT_REGION"], "us-east-1")
}

// getEndpoint returns the URL of service, which is "S3" or "STS". isCustom is false for AWS's public endpoint.
func (s Settings) getEndpoint(service string) (endpoint *url.URL, isCustom bool, err error) {
	address := cmp.Or(s["AWS_ENDPOINT_URL_"+service], s["AWS_ENDPOINT_URL"])
	if address == "" {
		host := strings.ToLower(service) + "." + s.getRegion() + ".amazonaws.com"
		if strings.HasPrefix(s.getRegion(), "cn-") {
			host += ".cn"
		}
		return &url.URL{Scheme: "https", Host: host}, false, nil
	}
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	endpoint, err = url.Parse(address)
	if err != nil || endpoint.Host == "" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		// The message omits address, which may contain a password.
		return nil, false, fmt.Errorf(
			"the %s endpoint is invalid; write it as a scheme and a host, without credentials or a path, "+
				"such as https://storage.example.com", service)
	}
	return endpoint, true, nil
}

// matchesProcessEnv reports whether each environment variable in names has the same value in s as in this process's
// environment.
func (s Settings) matchesProcessEnv(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return s[name] != strings.TrimSpace(os.Getenv(name)) })
}
