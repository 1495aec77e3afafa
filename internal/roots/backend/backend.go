// Package backend computes the location at which a backend stores a state.
//
// Two configurations that refer to the same state get the same location, however they spell it.
// A location never contains a credential.
package backend

import (
	"cmp"
	"path"
	"slices"
	"strings"
)

// Unknown is the value of a setting that is present but cannot be evaluated. If a settings map has Unknown as a key,
// the map is incomplete: the configuration may have settings that the map lacks.
const Unknown = "\x00"

// DefaultWorkspace is the workspace of a root that names none.
const DefaultWorkspace = "default"

// defaultStateFile is the default name of a state in several backends.
const defaultStateFile = "terraform.tfstate"

// Address holds the parts of a state's location. Any part may contain [Unknown].
type Address struct {
	// Kind is the backend's type.
	Kind string
	// Server is "" for a service's public endpoint, and for an endpoint that is set in the environment.
	Server string
	// Store is the bucket, container or organization.
	Store string
	// Object is the state's name in the store.
	Object string
}

// ResolveLocation returns the location at which a backend of type kind, with the settings in config, stores the state
// of workspace. It returns false if config is incomplete or kind is not supported. In config, the settings of a nested
// block have keys such as workspaces.name.
func ResolveLocation(kind string, config map[string]string, workspace string) (location string, ok bool) {
	return ResolveAddress(kind, config, workspace).FormatLocation()
}

// FormatLocation returns the address in the form of a URL, or false if any part is unknown.
func (a Address) FormatLocation() (location string, ok bool) {
	parts := slices.DeleteFunc([]string{a.Server, a.Store, a.Object}, func(part string) bool { return part == "" })
	location = a.Kind + "://" + strings.Join(parts, "/")
	if !isKnown(location) {
		return "", false
	}
	return location, true
}

// IsObjectKnown reports whether the state's name is known. Its store may still be unknown.
func (a Address) IsObjectKnown() bool { return isKnown(a.Object) }

// MayEqual reports whether a and other may be the same address: they have the same Kind and the same known Object, and
// no other known part differs. An empty Server matches any server.
func (a Address) MayEqual(other Address) bool {
	mayMatch := func(first, second string) bool { return first == second || !isKnown(first) || !isKnown(second) }
	isSameObject := a.Kind == other.Kind && a.IsObjectKnown() && a.Object == other.Object
	mayBeSameServer := mayMatch(a.Server, other.Server) || a.Server == "" || other.Server == ""
	return isSameObject && mayMatch(a.Store, other.Store) && mayBeSameServer
}

// String returns the location with an asterisk for each unknown part.
func (a Address) String() string {
	for _, part := range []*string{&a.Kind, &a.Server, &a.Store, &a.Object} {
		*part = strings.ReplaceAll(*part, Unknown, "*")
	}
	location, _ := a.FormatLocation()
	return location
}

func isKnown(text string) bool { return !strings.Contains(text, Unknown) }

// settings is a backend's configuration.
type settings map[string]string

// getRequired returns the value of the setting called key, which has no default. It returns [Unknown] if the setting is
// missing or empty.
func (s settings) getRequired(key string) string { return cmp.Or(s[key], Unknown) }

// getOrDefault returns the value of the setting called key, or defaultValue if it is missing. If s is incomplete, which
// the key [Unknown] indicates, a missing setting is [Unknown] instead.
func (s settings) getOrDefault(key, defaultValue string) string {
	if value, exists := s[key]; exists {
		return value
	}
	if _, isIncomplete := s[Unknown]; isIncomplete {
		return Unknown
	}
	return defaultValue
}

// ResolveAddress returns the address at which a backend of type kind, with the settings in config, stores the state of
// workspace. The parts that config does not determine are [Unknown].
func ResolveAddress(kind string, config map[string]string, workspace string) Address {
	address := Address{Kind: kind}
	if kind == "cloud" {
		address.Kind = "remote"
	}
	address.Server, address.Store = settings(config).resolveStore(address.Kind)
	address.Object = settings(config).resolveObject(address.Kind, cmp.Or(workspace, DefaultWorkspace))
	return address
}

// resolveStore returns [Address.Server] and [Address.Store] for a backend of type kind.
func (s settings) resolveStore(kind string) (server, store string) {
	switch kind {
	case "s3":
		return getS3Host(cmp.Or(s["endpoints.s3"], s["endpoint"])), s.getRequired("bucket")
	case "gcs", "oss", "cos":
		return "", s.getRequired("bucket")
	case "azurerm":
		return "", s.getRequired("storage_account_name") + "/" + s.getRequired("container_name")
	case "oci":
		return "", s.getRequired("namespace") + "/" + s.getRequired("bucket")
	case "consul":
		return getHost(s["address"]), s["datacenter"]
	case "kubernetes":
		return cmp.Or(getHost(s["host"]), s["config_context"]), s.getOrDefault("namespace", "default")
	case "pg":
		return "", getDatabaseAddress(s.getRequired("conn_str"))
	case "remote":
		if s["hostname"] == "app.terraform.io" {
			return "", s.getRequired("organization")
		}
		return s["hostname"], s.getRequired("organization")
	}
	return "", ""
}

// resolveObject returns [Address.Object] for the state of workspace in a backend of type kind. It returns [Unknown] if
// kind is not supported.
func (s settings) resolveObject(kind, workspace string) string {
	selectByWorkspace := func(forDefault, forOthers string) string {
		if workspace == DefaultWorkspace {
			return forDefault
		}
		return forOthers
	}
	switch kind {
	case "local":
		workspacePath := path.Join(s.getOrDefault("workspace_dir", "terraform.tfstate.d"), workspace, defaultStateFile)
		return path.Clean(selectByWorkspace(s.getOrDefault("path", defaultStateFile), workspacePath))
	case "s3":
		key := s.getRequired("key")
		return selectByWorkspace(key, path.Join(s.getOrDefault("workspace_key_prefix", "env:"), workspace, key))
	case "gcs":
		return strings.TrimLeft(path.Join(s.getOrDefault("prefix", ""), workspace+".tfstate"), "/")
	case "azurerm":
		return s.getRequired("key") + selectByWorkspace("", "env:"+workspace)
	case "oss":
		key := s.getOrDefault("key", defaultStateFile)
		return path.Join(s.getOrDefault("prefix", "env:"), selectByWorkspace("", workspace), key)
	case "cos":
		key := s.getOrDefault("key", defaultStateFile)
		return path.Join(s.getOrDefault("prefix", ""), selectByWorkspace("", workspace), key)
	case "oci":
		key := s.getOrDefault("key", defaultStateFile)
		return selectByWorkspace(key, path.Join(s.getOrDefault("workspace_key_prefix", "tf-state-env"), workspace, key))
	case "consul":
		return s.getRequired("path") + selectByWorkspace("", "-env:"+workspace)
	case "kubernetes":
		return "tfstate-" + workspace + "-" + s.getRequired("secret_suffix")
	case "http":
		return sanitizeURL(s.getRequired("address")) + selectByWorkspace("", "@"+workspace)
	case "pg":
		schema := s.getOrDefault("schema_name", "terraform_remote_state")
		return schema + "." + s.getOrDefault("table_name", "states") + "/" + workspace
	case "remote":
		return cmp.Or(s["workspaces.name"], s["workspaces.prefix"]+selectByWorkspace(Unknown, workspace))
	case "live":
		return s.getRequired("estate")
	}
	return Unknown
}
