package importer

import (
	"context"
	"errors"

	"google.golang.org/genproto/googleapis/api/httpbody"
	"google.golang.org/protobuf/proto"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// ClicksPart is a part of a CSV file of clicks.
type ClicksPart struct {
	*httpbody.HttpBody

	// Notes say why clicks are missing. Each part has only those that no earlier part had.
	Notes []string
}

// ExportClicks calls write with each part of the CSV file of the clicks that req chooses. Once the file has begun,
// it waits whenever the server is busy.
func ExportClicks(ctx context.Context, service kurzv1.AnalyticsServiceClient, req *kurzv1.ExportClicksRequest, write func(ClicksPart) error) error {
	req, noted := proto.CloneOf(req), map[string]bool{}
	fetch := func() (*httpbody.HttpBody, error) { return service.ExportClicks(ctx, req) }
	for body, err := fetch(); ; body, err = retryWhileBusy(ctx, nil, fetch) {
		if err != nil {
			return err
		}
		var rest kurzv1.ListClicksResponse
		if len(body.GetExtensions()) == 0 || body.GetExtensions()[0].UnmarshalTo(&rest) != nil {
			return errors.New("the server did not say whether the export goes on")
		}
		part := ClicksPart{HttpBody: body}
		for _, note := range rest.GetNotes() {
			if !noted[note] {
				part.Notes, noted[note] = append(part.Notes, note), true
			}
		}
		req.PageToken = rest.GetNextPageToken()
		if err := write(part); err != nil || req.GetPageToken() == "" {
			return err
		}
	}
}
