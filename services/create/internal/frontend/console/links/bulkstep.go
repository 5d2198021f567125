package links

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kurz-links/kurz/services/create/internal/frontend/console/web"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
)

const (
	// stepTime is how long one request goes on starting calls.
	stepTime = 2 * time.Second
	// maxWait is the longest delay that a rate limit asks for. A full quota asks for far more, and waiting does not help.
	maxWait = 2 * time.Minute
	// countPageSize is the API's largest page.
	countPageSize = 1000
)

// advance works for about stepTime. After an error, the job can go on from where it stopped.
func (j *job) advance(r *web.Request) error {
	j.Stage = stageRunning
	size := j.Action.size
	for began := r.Site.Now(); len(j.pending) > 0 || j.All && !j.lastPage; {
		if r.Site.Now().Sub(began) >= stepTime {
			return nil
		}
		if len(j.pending) == 0 {
			if err := j.listNext(r); err != nil {
				return err
			}
			continue
		}
		err := j.changeNext(r, min(size, len(j.pending)))
		// A batch that is larger than a whole minute's rate is refused with no time to wait.
		if status.Code(err) == codes.ResourceExhausted && rpc.RetryDelay(err) == 0 && size > 1 {
			size /= 2
		} else if err != nil {
			return err
		}
	}
	j.Stage = stageFinished
	return nil
}

// list returns one page of the links that the job is for, and the token of the next.
func (j *job) list(r *web.Request, token string, size int32) (names []web.LinkName, next string, err error) {
	req, formErr := j.Filter.request(r.Clock)
	if req == nil {
		return nil, "", web.Errorf(http.StatusBadRequest, "%s", formErr.Text)
	}
	req.PageToken, req.PageSize = token, size
	reply, err := r.API.Links.ListLinks(r.Ctx, req)
	for _, l := range reply.GetLinks() {
		listedSince := l.GetCreatedAt()
		if j.Filter.InBin() {
			listedSince = l.GetDeletedAt()
		}
		if j.asOf.IsZero() || !listedSince.AsTime().After(j.asOf) {
			names = append(names, web.NameOf(l))
		}
	}
	return names, reply.GetNextPageToken(), err
}

func (j *job) listNext(r *web.Request) error {
	names, next, err := j.list(r, j.nextToken, batchSize)
	if err == nil {
		j.pending, j.pageToken, j.nextToken, j.lastPage = names, j.nextToken, next, next == ""
	}
	return err
}

// changeNext changes the first n pending links. Those that fail for a reason that will pass stay pending.
func (j *job) changeNext(r *web.Request, n int) error {
	errs, err := j.Action.apply(r, j, j.pending[:n])
	if err != nil {
		return err
	}
	var again []web.LinkName
	for i, name := range j.pending[:n] {
		switch {
		case errs[i] == nil:
			j.Changed++
		case isTemporary(errs[i]):
			again, err = append(again, name), errs[i]
		default:
			j.Refused++
			if len(j.Refusals) < maxRefusals {
				j.Refusals = append(j.Refusals, refusal{name, fmt.Sprintf("%.300s", web.FormErrorOf(errs[i]).Text)})
			}
		}
	}
	j.pending = slices.Concat(again, j.pending[n:])
	return err
}

// isTemporary reports whether an error is about the server or the session, and not about the link.
func isTemporary(err error) bool {
	switch status.Code(err) {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Unauthenticated:
		return true
	default:
		return waitFor(err) > 0
	}
}

// waitFor returns after how long the job may go on by itself, or 0 if the user must decide.
func waitFor(err error) time.Duration {
	if delay := rpc.AutoRetryDelay(err); delay <= maxWait {
		return delay
	}
	return 0
}

// count counts the links that the job is for, for about stepTime, and reports whether it reached the end.
func (j *job) count(r *web.Request) (n int64, complete bool, err error) {
	for began, token := r.Site.Now(), ""; ; {
		names, next, err := j.list(r, token, countPageSize)
		n, token = n+int64(len(names)), next
		if err != nil || token == "" || r.Site.Now().Sub(began) >= stepTime {
			return n, token == "", err
		}
	}
}
