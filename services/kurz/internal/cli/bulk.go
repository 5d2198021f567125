package cli

import (
	"cmp"
	"fmt"
	"os"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
)

// bulkAction does one thing to many links.
type bulkAction struct {
	// done is the word for a link's success, such as "deleted".
	done string
	// perCall is the most links that call takes.
	perCall int
	// call returns a result for each link. Its error ends the whole action.
	call func([]target) ([]*kurzv1.BatchResult, error)
}

// oneByOne returns the action for a call that has no batch form.
func oneByOne(done string, call func(target) (*kurzv1.Link, error)) bulkAction {
	return bulkAction{done: done, perCall: 1, call: func(links []target) ([]*kurzv1.BatchResult, error) {
		l, err := call(links[0])
		switch code := status.Code(err); {
		case err == nil:
			return []*kurzv1.BatchResult{{Result: &kurzv1.BatchResult_Link{Link: l}}}, nil
		case code == codes.Unavailable, code == codes.DeadlineExceeded, code == codes.Unauthenticated, code == codes.ResourceExhausted:
			return nil, err // The next link would fail too.
		default:
			return []*kurzv1.BatchResult{failure(status.Convert(err))}, nil
		}
	}}
}

func failure(st *status.Status) *kurzv1.BatchResult {
	return &kurzv1.BatchResult{Result: &kurzv1.BatchResult_Error{Error: st.Proto()}}
}

// runBulk applies an action, and prints a result for each link, in order. As in `kurz batch`, the exit code is 1
// if links were refused, or that of the error which ended the action.
func (c *connection) runBulk(links []chosen, action bulkAction) error {
	var (
		current string
		failed  int
		// callErr is set once a whole call has failed. The remaining links then get it without being sent.
		callErr error
	)
	bar := newProgress(fmt.Sprintf("of %s", counted(len(links), "link")))
	results := func(yield func(*kurzv1.BatchResult, error) bool) {
		defer bar.clear()
		for finished := 0; finished < len(links); {
			part := links[finished:min(finished+maxBatchRows, len(links))]
			answers := make([]*kurzv1.BatchResult, len(part))
			if callErr == nil {
				callErr = action.apply(part, answers, func(answered int) {
					bar.read(int64(finished+answered), int64(len(links)))
					bar.count(finished + answered)
				})
			}
			finished += len(part)
			bar.clear()
			for i, result := range answers {
				if result == nil {
					result = failure(status.New(status.Code(callErr), c.explain(callErr).Error()))
				}
				current = part[i].name
				if refusal := result.GetError(); refusal != nil {
					failed++
					if c.JSON {
						// Nothing else in the JSON says which link a filter had found.
						refusal.Message = current + ": " + refusal.GetMessage()
					}
				}
				if !yield(result, nil) {
					return
				}
			}
		}
	}
	err := listing[*kurzv1.BatchResult]{
		field: "results", none: "No links match.", header: []string{"LINK", "RESULT"},
		row: func(result *kurzv1.BatchResult) []string {
			if l := result.GetLink(); l != nil {
				return []string{l.GetShortUrl(), action.done}
			}
			return []string{clip(current, 100), "failed: " + result.GetError().GetMessage()}
		},
	}.print(c.JSON, results)
	switch {
	case err == nil && failed > 0:
		return WithExitCode(exitCodeOf(status.Code(callErr)), fmt.Errorf("%d of %s failed", failed, counted(len(links), "link")))
	case err == nil && len(links) > 0 && !c.JSON:
		fmt.Fprintf(os.Stderr, "%s %s.\n", counted(len(links), "link"), action.done)
	}
	return err
}

// apply sets the result of each link, unless it returns an error. A link that is not found is sent again as the
// next link that its name can mean.
func (a *bulkAction) apply(links []chosen, results []*kurzv1.BatchResult, progress func(answered int)) error {
	pending, missing := make([]int, len(links)), make([]*kurzv1.BatchResult, len(links))
	for i := range pending {
		pending[i] = i
	}
	for len(pending) > 0 {
		sent := make([]target, min(len(pending), a.perCall))
		for j := range sent {
			sent[j] = links[pending[j]].candidates[0]
		}
		answers, err := withinRate(func() ([]*kurzv1.BatchResult, error) { return a.call(sent) })
		switch {
		case status.Code(err) == codes.ResourceExhausted && rpc.RetryDelay(err) == 0 && len(sent) > 1:
			// The call has more rows than the rate allows in a minute, so waiting would not help.
			a.perCall = len(sent) / 2
			continue
		case err != nil:
			return err
		case len(answers) != len(sent):
			return status.Errorf(codes.Internal, "the server gave %d results for %d links", len(answers), len(sent))
		}
		for _, answer := range answers {
			i := pending[0]
			pending, links[i].candidates = pending[1:], links[i].candidates[1:]
			if codes.Code(answer.GetError().GetCode()) != codes.NotFound {
				results[i] = answer
				continue
			}
			missing[i] = cmp.Or(missing[i], answer)
			if len(links[i].candidates) > 0 {
				pending = append(pending, i)
			} else {
				results[i] = missing[i]
			}
		}
		progress(len(links) - len(pending))
	}
	return nil
}
