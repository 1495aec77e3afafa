package api

import (
	"fmt"
	"sync"

	"github.com/sluice-ci/sluice/forge"
)

// UserCache caches the account that a client's token belongs to. It does not cache errors.
type UserCache struct {
	mu   sync.Mutex
	user forge.User
}

// GetUser returns the cached user. If there is none, it calls fetchUser.
func (c *UserCache) GetUser(fetchUser func() (forge.User, error)) (forge.User, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.user.ID != 0 {
		return c.user, nil
	}
	user, err := fetchUser()
	if err != nil {
		return forge.User{}, err
	}
	if user.ID == 0 {
		// Reject ID 0, because deleted accounts also have that ID, and their comments would be mistaken for this
		// client's.
		return forge.User{}, fmt.Errorf("the forge returned no account for the token (%w); "+
			"set SLUICE_TOKEN to a valid token", forge.ErrForbidden)
	}
	c.user = user
	return user, nil
}
