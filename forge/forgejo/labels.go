package forgejo

import (
	"context"
	"errors"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/sluice-ci/sluice/forge"
	"github.com/sluice-ci/sluice/forge/internal/api"
)

const newLabelColor = "#ededed"

// addLabelsAndAssignees adds the labels and assignees of content to the newly created issue or pull request with the
// given number. It sends separate requests, because an invalid label or assignee would make the creation request fail.
func (c *Client) addLabelsAndAssignees(ctx context.Context, number int, content forge.ThreadContent) error {
	labelErr := c.addLabels(ctx, number, content.Labels)
	assigneeErr := c.setAssignees(ctx, number, content.Assignees)
	return api.WrapLabelError(number, errors.Join(labelErr, assigneeErr))
}

// addLabels adds the labels with the given names to the issue or pull request with the given number. It first creates
// each label that does not exist, as GitHub and GitLab do automatically.
func (c *Client) addLabels(ctx context.Context, number int, names []string) error {
	if len(names) == 0 {
		return nil
	}
	labels, err := c.listLabels(ctx)
	if err != nil {
		return err
	}
	var ids []int64
	for _, name := range names {
		index := slices.IndexFunc(labels, func(label *gitea.Label) bool { return strings.EqualFold(label.Name, name) })
		if index < 0 {
			options := gitea.CreateLabelOption{Name: name, Color: newLabelColor}
			created, _, err := c.newSDK(ctx).CreateLabel(c.owner, c.repo, options)
			if err != nil {
				return err
			}
			index = len(labels)
			labels = append(labels, created)
		}
		ids = append(ids, labels[index].ID)
	}
	_, _, err = c.newSDK(ctx).AddIssueLabels(c.owner, c.repo, int64(number), gitea.IssueLabelsOption{Labels: ids})
	return err
}

// listLabels returns the repository's labels, followed by its organization's if the token can read them.
func (c *Client) listLabels(ctx context.Context) ([]*gitea.Label, error) {
	repoLabels, err := listAllPages("labels", func(page gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) {
		return c.newSDK(ctx).ListRepoLabels(c.owner, c.repo, gitea.ListLabelsOptions{ListOptions: page})
	})
	if err != nil {
		return nil, err
	}
	orgLabels, err := listAllPages("labels", func(page gitea.ListOptions) ([]*gitea.Label, *gitea.Response, error) {
		return c.newSDK(ctx).ListOrgLabels(c.owner, gitea.ListOrgLabelsOptions{ListOptions: page})
	})
	if errors.Is(err, forge.ErrNotFound) || errors.Is(err, forge.ErrForbidden) {
		return repoLabels, nil
	}
	return append(repoLabels, orgLabels...), err
}

// setAssignees assigns the users in logins to the issue or pull request with the given number. It skips each user whom
// the repository does not allow as an assignee.
func (c *Client) setAssignees(ctx context.Context, number int, logins []string) error {
	if len(logins) == 0 {
		return nil
	}
	allowed, _, err := c.newSDK(ctx).GetAssignees(c.owner, c.repo)
	if err != nil {
		return err
	}
	logins = slices.DeleteFunc(slices.Clone(logins), func(login string) bool {
		hasLogin := func(user *gitea.User) bool { return strings.EqualFold(user.UserName, login) }
		return !slices.ContainsFunc(allowed, hasLogin)
	})
	_, _, err = c.newSDK(ctx).EditIssue(c.owner, c.repo, int64(number), gitea.EditIssueOption{Assignees: logins})
	return err
}
