package spec

// The audiences that AWS and Azure require in an OIDC token.
const (
	AWSAudience   = "sts.amazonaws.com"
	AzureAudience = "api://AzureADTokenExchange"
)

// Auth lists the cloud identities that a job assumes through OIDC.
type Auth struct {
	AWS   *AWS   `yaml:"aws"`
	GCP   *GCP   `yaml:"gcp"`
	Azure *Azure `yaml:"azure"`
}

// IsZero reports whether no identity is set.
func (a Auth) IsZero() bool { return a == Auth{} }

// AWS identifies an IAM role.
type AWS struct {
	// Role is the role's ARN.
	Role   string `yaml:"role"`
	Region string `yaml:"region"`
}

// GCP identifies a workload identity pool provider.
type GCP struct {
	// Provider has the format projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME.
	Provider string `yaml:"provider"`
	// ServiceAccount is the email address of a service account to impersonate. It is optional.
	ServiceAccount string `yaml:"service_account"`
}

// GetAudience returns the audience that the provider requires in an OIDC token.
func (g GCP) GetAudience() string { return "https://iam.googleapis.com/" + g.Provider }

// Azure identifies an application that has a federated credential.
type Azure struct {
	ClientID       string `yaml:"client_id"`
	TenantID       string `yaml:"tenant_id"`
	SubscriptionID string `yaml:"subscription_id"`
}
