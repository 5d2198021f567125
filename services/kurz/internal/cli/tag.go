package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
)

type tagCommands struct {
	List   tagListCommand   `cmd:"" default:"withargs" help:"List the tags in use, each with its number of links."`
	Rename tagRenameCommand `cmd:"" aliases:"merge" help:"Rename a tag on all its links, or merge it into another. Deleted links keep it."`
}

type tagListCommand struct {
	inWorkspace
	connection
}

func (c *tagListCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		return listing[*kurzv1.Tag]{
			field: "tags", none: "No tags. Add one with `kurz edit CODE --add-tag TAG`.",
			header: []string{"TAG", "LINKS"},
			row: func(tag *kurzv1.Tag) []string {
				if tag.GetHasMoreLinks() {
					return []string{tag.GetName(), "over " + number(tag.GetLinks())}
				}
				return []string{tag.GetName(), number(tag.GetLinks())}
			},
		}.print(c.JSON, pages(func(token string) ([]*kurzv1.Tag, string, error) {
			page, err := kurz.ListTags(ctx, &kurzv1.ListTagsRequest{PageToken: token, WorkspaceId: c.Workspace})
			return page.GetTags(), page.GetNextPageToken(), err
		}))
	})
}

type tagRenameCommand struct {
	From string `arg:"" help:"The tag, in any letter case."`
	To   string `arg:"" help:"Its new name, which may be in use already."`
	inWorkspace
	connection
}

func (c *tagRenameCommand) Run(ctx context.Context) error {
	if slices.Contains([]string{strings.TrimSpace(c.From), strings.TrimSpace(c.To)}, "") {
		return usagef("a tag is empty")
	}
	return c.call(func(kurz *client.Client) error {
		filter := linkFilter{Tags: []string{c.From}}
		links, err := filter.matches(ctx, kurz, c.inWorkspace)
		if err != nil {
			return err
		}
		if len(links) == 0 {
			return WithExitCode(exitNotFound, fmt.Errorf("no link has the tag %q; `kurz tag list` shows all tags", c.From))
		}
		request := &kurzv1.BatchUpdateLinksRequest{RemoveTags: []string{c.From}, AddTags: []string{c.To}, WorkspaceId: c.Workspace}
		return c.runBulk(links, updateAction(ctx, kurz, &kurzv1.LinkUpdate{}, request))
	})
}
