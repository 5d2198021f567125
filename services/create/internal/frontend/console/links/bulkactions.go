package links

import (
	"fmt"
	"slices"
	"sync"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/fieldmaskpb"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

const (
	// batchSize is small enough for a call to a remote store to take a few seconds at most.
	batchSize = 250
	// singleCalls is how many links are changed at once by an action for which the API has no batch call.
	singleCalls = 8

	tagsField        = "change_tags"
	newNameField     = "new_name"
	newOwnerField    = "new_owner"
	newCampaignField = "new_campaign"
	// nobody is the value of newOwnerField that leaves links without an owner.
	nobody = "nobody"
)

// The names of the actions that are treated specially.
const (
	actionDelete    = "delete"
	actionPurge     = "purge"
	actionRenameTag = "rename-tag"
	actionDropTag   = "drop-tag"
)

// applyFunc changes some links, and returns an error or nil for each. If it fails as a whole, it can be repeated.
type applyFunc func(r *web.Request, j *job, names []web.LinkName) ([]error, error)

// action is something that can be done to many links.
type action struct {
	// Button starts it. The page's heading is the same.
	Button string
	// Field is the input that it needs, if any.
	Field string
	// done reports the result, with a number of links in place of %s.
	done  string
	scope auth.Scope
	// onBin means that it is for deleted links. onTag means that it is for all the links that have one tag.
	onBin, onTag bool
	// size is the most links that apply takes.
	size  int
	apply applyFunc
}

var actions = map[string]action{
	"add-tags": {
		Button: "Add tags", Field: tagsField, done: "Tagged %s", scope: auth.LinksWrite, size: batchSize,
		apply: update(func(j *job) change { return change{addTags: splitTags(j.Input)} }),
	},
	"remove-tags": {
		Button: "Remove tags", Field: tagsField, done: "Removed the tags from %s", scope: auth.LinksWrite, size: batchSize,
		apply: update(func(j *job) change { return change{removeTags: splitTags(j.Input)} }),
	},
	actionRenameTag: {
		Button: "Rename the tag", Field: newNameField, done: "Renamed the tag on %s", scope: auth.LinksWrite, onTag: true, size: batchSize,
		// The API removes before it adds, so this also works for a name that differs only in letter case.
		apply: update(func(j *job) change { return change{removeTags: j.Filter.Tags, addTags: []string{j.Input}} }),
	},
	actionDropTag: {
		Button: "Remove the tag", done: "Removed the tag from %s", scope: auth.LinksWrite, onTag: true, size: batchSize,
		apply: update(func(j *job) change { return change{removeTags: j.Filter.Tags} }),
	},
	"set-campaign": {
		Button: "Set the campaign", Field: newCampaignField, done: "Set the campaign of %s", scope: auth.LinksWrite, size: batchSize,
		apply: update(func(j *job) change { return change{fields: []string{"campaign"}, campaign: j.Input} }),
	},
	"remove-campaign": {
		Button: "Remove the campaign", done: "Removed the campaign from %s", scope: auth.LinksWrite, size: batchSize,
		apply: update(func(*job) change { return change{fields: []string{"campaign"}} }),
	},
	"disable": {
		Button: "Disable links", done: "Disabled %s", scope: auth.LinksWrite, size: batchSize,
		apply: update(func(*job) change { return change{fields: []string{"disabled"}, disabled: true} }),
	},
	"enable": {
		Button: "Enable links", done: "Enabled %s", scope: auth.LinksWrite, size: batchSize,
		apply: update(func(*job) change { return change{fields: []string{"disabled"}} }),
	},
	"hand-on": {
		Button: "Hand on links", Field: newOwnerField, done: "Handed on %s", scope: auth.LinksWrite, size: batchSize,
		apply: update(func(j *job) change {
			c := change{fields: []string{ownerField}}
			if j.Input != nobody {
				c.owner = j.Input
			}
			return c
		}),
	},
	actionDelete: {Button: "Delete links", done: "Moved %s to the bin", scope: auth.LinksWrite, size: batchSize, apply: deleteBatch},
	"restore": {
		Button: "Restore links", done: "Restored %s", scope: auth.LinksWrite, onBin: true, size: singleCalls,
		apply: forEach(func(r *web.Request, name web.LinkName) error {
			_, err := r.API.Links.RestoreLink(r.Ctx, &kurzv1.RestoreLinkRequest{Code: name.Code, Domain: name.Domain})
			return err
		}),
	},
	actionPurge: {
		Button: "Erase links for good", done: "Erased %s for good", scope: auth.WorkspaceAdmin, onBin: true, size: singleCalls,
		apply: forEach(purgeFromBin),
	},
}

// change is what a batch update does to each of its links.
type change struct {
	addTags, removeTags []string
	// fields says which of disabled, owner and campaign to set.
	fields          []string
	disabled        bool
	owner, campaign string
}

func update(changeOf func(*job) change) applyFunc {
	return func(r *web.Request, j *job, names []web.LinkName) ([]error, error) {
		c := changeOf(j)
		req := &kurzv1.BatchUpdateLinksRequest{AddTags: c.addTags, RemoveTags: c.removeTags}
		for _, name := range names {
			row := &kurzv1.LinkUpdate{Code: name.Code, Domain: name.Domain, Disabled: c.disabled, OwnerId: c.owner, Campaign: c.campaign}
			if len(c.fields) > 0 {
				row.UpdateMask = &fieldmaskpb.FieldMask{Paths: c.fields}
			}
			req.Links = append(req.Links, row)
		}
		reply, err := r.API.Links.BatchUpdateLinks(r.Ctx, req)
		return rowErrors(reply.GetResults()), err
	}
}

func deleteBatch(r *web.Request, _ *job, names []web.LinkName) ([]error, error) {
	req := &kurzv1.BatchDeleteLinksRequest{}
	for _, name := range names {
		req.Links = append(req.Links, &kurzv1.LinkName{Code: name.Code, Domain: name.Domain})
	}
	reply, err := r.API.Links.BatchDeleteLinks(r.Ctx, req)
	return rowErrors(reply.GetResults()), err
}

func rowErrors(results []*kurzv1.BatchResult) []error {
	errs := make([]error, len(results))
	for i, result := range results {
		errs[i] = status.ErrorProto(result.GetError())
	}
	return errs
}

func forEach(call func(*web.Request, web.LinkName) error) applyFunc {
	return func(r *web.Request, _ *job, names []web.LinkName) ([]error, error) {
		var calls sync.WaitGroup
		errs := make([]error, len(names))
		for i, name := range names {
			calls.Go(func() { errs[i] = call(r, name) })
		}
		calls.Wait()
		return errs, nil
	}
}

// purgeFromBin spares a link that was restored after it was selected. The API would purge a live link too.
func purgeFromBin(r *web.Request, name web.LinkName) error {
	l, err := r.API.Links.GetLink(r.Ctx, &kurzv1.GetLinkRequest{Code: name.Code, Domain: name.Domain})
	if err != nil {
		return err
	}
	if l.GetDeletedAt() == nil {
		return status.Error(codes.FailedPrecondition, "it is no longer in the bin")
	}
	_, err = r.API.Links.PurgeLink(r.Ctx, &kurzv1.PurgeLinkRequest{Code: name.Code, Domain: name.Domain})
	return err
}

// newOwnerOptions returns to whom links can be handed on. It returns none in a workspace without people.
func newOwnerOptions(members []web.Choice) []web.Choice {
	if len(members) == 0 {
		return nil
	}
	return append(slices.Clip(members), web.Option(nobody, noOwner))
}

// checkInput refuses input for which the API would refuse every link.
func (j *job) checkInput(r *web.Request) web.FormError {
	field, tags := j.Action.Field, []string{j.Input}
	switch field {
	case "":
		return web.FormError{}
	case newOwnerField:
		if !slices.ContainsFunc(newOwnerOptions(memberOptions(r)), func(c web.Choice) bool { return c.Value == j.Input }) {
			return web.Invalid(field, "Choose the new owner among the members.")
		}
		return web.FormError{}
	case newCampaignField:
		if j.Input == "" || utf8.RuneCountInString(j.Input) > maxCampaignLength {
			return web.Invalid(field, fmt.Sprintf("Enter a campaign of up to %d characters.", maxCampaignLength))
		}
		return web.FormError{}
	case tagsField:
		tags = splitTags(j.Input)
	}
	switch {
	case j.Input == "" || len(tags) == 0:
		return web.Invalid(field, "Enter a tag.")
	case len(tags) > maxTags:
		return web.Invalid(field, fmt.Sprintf("Enter at most %d tags.", maxTags))
	case slices.ContainsFunc(tags, func(tag string) bool { return utf8.RuneCountInString(tag) > maxTagLength }):
		return web.Invalid(field, fmt.Sprintf("A tag can have at most %d characters.", maxTagLength))
	default:
		return web.FormError{}
	}
}
