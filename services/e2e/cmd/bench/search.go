package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
)

const (
	listPageSize = 50
	absentWord   = "gingerbread"
)

// awaitTextFilters waits until a search no longer has to scan.
func awaitTextFilters(ctx context.Context, kurz *client.Client) error {
	err := await(ctx, sectionLimit, func() (bool, error) {
		page, err := kurz.ListLinks(ctx, &kurzv1.ListLinksRequest{Query: absentWord})
		if err != nil || page.GetNextPageToken() == "" {
			return true, err
		}
		// Asking more often would slow the indexing down.
		return false, sleep(ctx, 2*time.Second)
	})
	if err != nil {
		return fmt.Errorf("wait for the text filters: %w", err)
	}
	return nil
}

// listTimes are the times of a page on the smaller and the larger data set, in milliseconds.
type listTimes struct{ small, large float64 }

// list times one page, from request to reply. A page that is not full must be the whole answer.
func (b *bench) list(ctx context.Context) error {
	small, large, err := b.startSizes(ctx)
	if err != nil {
		return err
	}
	for _, page := range []struct {
		work, query, tag string
		links            int
	}{
		{work: "A list page", links: listPageSize},
		{work: "A search page, common word", query: "newsletter", links: listPageSize},
		{work: "Search for a word of only the oldest link", query: oldestWord, links: 1},
		{work: "Search for a tag of only the oldest link", tag: oldestTag, links: 1},
		{work: "Search for a word that no link has", query: absentWord},
	} {
		times, err := b.timePage(ctx, small, large, &kurzv1.ListLinksRequest{PageSize: listPageSize, Query: page.query, Tag: page.tag}, page.links)
		if err != nil {
			return fmt.Errorf("%s: %w", page.work, err)
		}
		at := func(s loadedServer) string { return page.work + ", at " + number(s.links.Count) + " links" }
		if page.links == listPageSize {
			b.add(row{
				work: at(large), kurz: number(times.large) + " ms", peer: number(times.small) + " ms at " + number(small.links.Count),
			}.atMost(times.large/times.small, 2))
			continue
		}
		b.add(
			row{work: at(small), kurz: number(times.small) + " ms", target: "≤ 200 ms", outcome: outcome(times.small <= 200)},
			row{work: at(large), kurz: number(times.large) + " ms", target: "≤ 1,000 ms", outcome: outcome(times.large <= 1000)},
		)
	}
	return nil
}

// timePage asks both servers in turn, and returns the medians.
func (b *bench) timePage(ctx context.Context, small, large loadedServer, request *kurzv1.ListLinksRequest, links int) (listTimes, error) {
	var times [2][]float64
	for range 5 * b.runs {
		for i, s := range []loadedServer{small, large} {
			start := time.Now()
			reply, err := s.api.ListLinks(ctx, request)
			times[i] = append(times[i], millis(time.Since(start)))
			switch got := len(reply.GetLinks()); {
			case err != nil:
				return listTimes{}, err
			case got != links:
				return listTimes{}, fmt.Errorf("the page has %d links, not %d", got, links)
			case got < listPageSize && reply.GetNextPageToken() != "":
				return listTimes{}, errors.New("the first page is not the whole answer")
			}
		}
	}
	return listTimes{median(times[0]), median(times[1])}, nil
}
