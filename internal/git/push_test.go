package git

import "testing"

func TestClassifyPushFailure(t *testing.T) {
	const access = "fatal: unable to access 'https://host/read-only.git/': "
	for output, expected := range map[string]PushFailure{
		access + "Could not resolve host: host":                                         PushNetwork,
		access + "Failed to connect to host port 443":                                   PushNetwork,
		access + "The requested URL returned error: 502":                                PushNetwork,
		access + "The requested URL returned error: 403":                                PushPermission,
		"git@host: Permission denied (publickey).\nfatal: the remote end hung up":       PushPermission,
		"remote: GitLab: You are not allowed to push code to protected branches":        PushRule,
		" ! [remote rejected] a -> b (push declined due to repository rule violations)": PushRule,
		" ! [remote rejected] a -> b (pre-receive hook declined)":                       PushRule,
		" ! [rejected] a -> b (stale info)":                                             PushOutdated,
		"fatal: bad object":                                                             PushUnclassified,
	} {
		if actual := classifyPushFailure(output); actual != expected {
			t.Errorf("classifyPushFailure(%q) = %d, expected %d", output, actual, expected)
		}
	}
}
