package web

import (
	"encoding/json"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"unicode"

	"google.golang.org/genproto/googleapis/api/httpbody"

	"github.com/kurz-links/kurz/services/internal/api/rpc"
)

// SendFile answers with body as a download, and returns nil.
func (r *Request) SendFile(filename string, body *httpbody.HttpBody) error {
	r.SetAttachment(filename, body.GetContentType())
	_, _ = r.Writer.Write(body.GetData())
	return nil
}

// SetAttachment sets the headers that make a browser save the response as a file.
func (r *Request) SetAttachment(filename, contentType string) {
	filename = strings.Map(func(c rune) rune {
		if unicode.IsLetter(c) || unicode.IsDigit(c) || unicode.IsMark(c) || strings.ContainsRune("-_.", c) {
			return c
		}
		return '_'
	}, filename)
	r.Writer.Header().Set("Content-Type", contentType)
	r.Writer.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": filename}))
}

// SetRetryAfter sets the header Retry-After, if err says when to try again.
func (r *Request) SetRetryAfter(err error) {
	if delay := rpc.RetryDelay(err); delay > 0 {
		r.Writer.Header().Set("Retry-After", fmt.Sprintf("%.0f", delay.Seconds()))
	}
}

// SendEvent sends server-sent event text to the browser at once, and reports whether that worked.
func (r *Request) SendEvent(text string) bool {
	r.Writer.Header().Set("Content-Type", "text/event-stream")
	r.Writer.Header().Set("X-Accel-Buffering", "no") // Otherwise nginx buffers the events.
	_, err := io.WriteString(r.Writer, text)
	return err == nil && http.NewResponseController(r.Writer).Flush() == nil
}

// Event formats a string, or a struct of strings, numbers and booleans, as a server-sent event.
func Event(data any) string {
	line, _ := json.Marshal(data) // Those types always encode, and on one line.
	return fmt.Sprintf("data: %s\n\n", line)
}
