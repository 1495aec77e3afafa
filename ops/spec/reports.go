package spec

import (
	"path"
	"strings"

	"github.com/sluice-ci/sluice/forge"
)

// AuditDir is the audit's output directory, relative to sluice.yml.
const AuditDir = "sluice-audit"

// Reports identifies the bucket that stores run reports.
type Reports struct {
	// Bucket is s3://BUCKET or s3://BUCKET/PREFIX. Default: no report is uploaded.
	Bucket string `yaml:"bucket"`
	// Endpoint is the URL of an S3-compatible service other than AWS. Default: AWS_ENDPOINT_URL_S3, then
	// AWS_ENDPOINT_URL.
	Endpoint string `yaml:"endpoint"`
	// Region is the bucket's region. Default: AWS_REGION, then us-east-1.
	Region string `yaml:"region"`
}

// Project is another repository that the audit reads.
type Project struct {
	// URL is the repository's clone URL.
	URL string `yaml:"url"`
	// TokenEnv is the name of the environment variable that contains a token with read access.
	// Default: the job's token if the repository is on the job's forge, and otherwise git's credentials.
	TokenEnv string `yaml:"token_env"`
	// Forge determines the format of links to the repository's commits. Default: detected from the URL.
	Forge forge.Kind `yaml:"forge"`
	// Dir is the directory of the repository's sluice.yml. Default: the repository root.
	Dir string `yaml:"dir"`
	// Reports is the bucket that stores the repository's run reports. Default: this repository's reports setting.
	Reports Reports `yaml:"reports"`
}

// ListProjectTokenVariables returns the token_env value of each project that has one.
func (s *Spec) ListProjectTokenVariables() []string {
	var names []string
	for _, project := range s.Projects {
		if project.TokenEnv != "" {
			names = append(names, project.TokenEnv)
		}
	}
	return names
}

var (
	bucketURLFormat = newValueFormat(`s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/[^\pC]*)?`,
		"a URL such as s3://bucket or s3://bucket/prefix, with a bucket name of 3 to 63 lower-case letters, digits, "+
			"dots and hyphens that starts and ends with a letter or a digit")
	endpointURLFormat = newValueFormat(`https?://[^\s/@]+/?`,
		"a scheme and a host, such as https://storage.example.com; use http or https, with no path or user name")
	cloneURLFormat = newValueFormat(`(https?|ssh)://[^\s-]\S*|file://[^\pC]+|\w[\w.-]*@\w[\w.-]*:\S+`,
		"a clone URL such as https://host/owner/name or git@host:owner/name")
)

func (v *validator) checkReports(key string, reports Reports) {
	if reports != (Reports{}) {
		v.checkFormat(key+".bucket", reports.Bucket, bucketURLFormat)
	}
	if reports.Endpoint != "" {
		v.checkFormat(key+".endpoint", reports.Endpoint, endpointURLFormat)
	}
	v.checkSingleLine(key+".region", reports.Region)
}

func (v *validator) checkProject(key string, project Project) {
	isHTTP := strings.HasPrefix(project.URL, "https://") || strings.HasPrefix(project.URL, "http://")
	if isHTTP && strings.Contains(project.URL, "@") {
		v.addProblem(key+".url",
			"must not contain a user name or token, but does; remove it from the URL, and set token_env instead")
	} else {
		v.checkFormat(key+".url", project.URL, cloneURLFormat)
	}
	switch {
	case project.TokenEnv == "":
	case !isHTTP:
		v.addProblem(key+".token_env", "cannot be used with this url, because a token is sent only over HTTP; "+
			"set url to an https:// URL, or remove token_env")
	case !variableNameFormat.matches(project.TokenEnv):
		// The message omits the value, which may be the token itself.
		v.addProblem(key+".token_env", "must be the name of an environment variable, but is not a valid name; "+
			"give the name of the variable that contains the token, not the token itself")
	}
	dir := path.Clean(project.Dir)
	if path.IsAbs(dir) || strings.HasPrefix(dir+"/", "../") || strings.Contains(dir, `\`) {
		v.addProblem(key+".dir", "%q is absolute, leaves the repository or has a backslash; "+
			"give a relative path inside the repository, with / as the separator", project.Dir)
	}
	v.checkEnum(key+".forge", project.Forge)
	v.checkReports(key+".reports", project.Reports)
}
