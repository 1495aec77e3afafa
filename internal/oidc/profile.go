package oidc

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-ci/sluice/internal/textutil"
)

// sourceProfile names the profile that has the Op's role in a rewritten AWS configuration.
const sourceProfile = "sluice-op-role"

var (
	sectionPattern           = textutil.LazyPattern(`^\s*\[\s*(?:profile\s+)?(.*?)\s*\]`)
	environmentSourcePattern = textutil.LazyPattern(`(?im)^([ \t]*)credential_source[ \t]*=[ \t]*Environment\b`)
	credentialKeyPattern     = textutil.LazyPattern(
		`(?i)^\s*(aws_access_key_id|role_arn|credential_process|sso_\w+|login_session)\s*[=:]`)
)

// awsSharedFiles is the text of AWS's config and credentials files. Either can define a profile.
type awsSharedFiles struct{ config, credentials string }

// readAWSSharedFiles reads the AWS config and credentials files that the environment variables in current select. It
// treats a file that cannot be read as empty, as the AWS SDK does.
func readAWSSharedFiles(current variables) awsSharedFiles {
	readFile := func(variable, defaultName string) string {
		home := cmp.Or(current["HOME"], current["USERPROFILE"])
		data, _ := os.ReadFile(cmp.Or(current[variable], filepath.Join(home, ".aws", defaultName)))
		return string(data)
	}
	return awsSharedFiles{
		config:      readFile("AWS_CONFIG_FILE", "config"),
		credentials: readFile("AWS_SHARED_CREDENTIALS_FILE", "credentials"),
	}
}

// hasOnlySettings reports whether the named AWS profile exists but configures no credentials or role, for example if it
// sets only a region. If such a profile replaced the Op's role, the AWS SDK would fall back to the runner's instance
// role.
func (a awsSharedFiles) hasOnlySettings(profile string) bool {
	exists, isInProfile := false, false
	for line := range strings.Lines(a.config + "\n" + a.credentials) {
		if section := sectionPattern().FindStringSubmatch(line); section != nil {
			isInProfile = section[1] == profile
			exists = exists || isInProfile
		} else if isInProfile && credentialKeyPattern().MatchString(line) {
			return false
		}
	}
	return exists
}

// chainProfiles makes the AWS profiles that have "credential_source = Environment" work with the Op's OIDC role. That
// setting accepts only static keys.
//
// It writes copies of the shared files in which those profiles use the role in authVariables as their source_profile,
// and returns the variables that select the copies. If there is no such profile, it returns no variables.
func (f TokenFiles) chainProfiles(shared awsSharedFiles, authVariables variables) (variables, error) {
	const replacement = "${1}source_profile = " + sourceProfile
	config := environmentSourcePattern().ReplaceAllString(shared.config, replacement)
	credentials := environmentSourcePattern().ReplaceAllString(shared.credentials, replacement)
	changes := variables{}
	if config == shared.config && credentials == shared.credentials {
		return changes, nil
	}
	config += fmt.Sprintf("\n[profile %s]\nrole_arn = %s\nrole_session_name = %s\nweb_identity_token_file = %s\n",
		sourceProfile, authVariables["AWS_ROLE_ARN"], authVariables["AWS_ROLE_SESSION_NAME"],
		authVariables["AWS_WEB_IDENTITY_TOKEN_FILE"])
	for variable, text := range (variables{"AWS_CONFIG_FILE": config, "AWS_SHARED_CREDENTIALS_FILE": credentials}) {
		path, err := f.replaceFile("aws-"+computeShortHash(text), []byte(text))
		if err != nil {
			return nil, fmt.Errorf("writing a copy of the file that %s selects: %w", variable, err)
		}
		changes[variable] = path
	}
	return changes, nil
}
