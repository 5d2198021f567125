package web

import (
	"slices"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

// field is a labelled input, with its hint and its error. A template builds one with a pipeline such as `field
// .Error "url" "URL" .URL | required`.
type field struct {
	Name, Label, Value string
	// Kind is the input's type, or "textarea".
	Kind                 string
	Hint, Example, Error string
	// Complete is the value of the attribute autocomplete, if it is not the usual one.
	Complete string
	Required bool
	// Focus puts the cursor in the input when the page opens. An error does that too.
	Focus bool
	// Zone and Stored are set only by TimeInput.Field.
	Zone, Stored string
}

func newField(p FormError, name, label, value string) field {
	return field{Name: name, Label: label, Value: value, Kind: "text", Error: p.For(name)}
}

func withHint(hint string, f field) field {
	f.Hint = hint
	return f
}

func withExample(example string, f field) field {
	f.Example = example
	return f
}

func withKind(kind string, f field) field {
	f.Kind = kind
	return f
}

func withComplete(complete string, f field) field {
	f.Complete = complete
	return f
}

func withRequired(f field) field {
	f.Required = true
	return f
}

func withFocus(focus bool, f field) field {
	f.Focus = focus
	return f
}

// Choice is one option of a select, or one of a group of checkboxes.
type Choice struct {
	Value, Label string
	Chosen       bool
}

// Choose marks the option that has the value as chosen, and adds such an option if there is none.
func Choose(value string, options ...Choice) []Choice {
	found := false
	marked := make([]Choice, len(options))
	for i, o := range options {
		o.Chosen = o.Value == value
		marked[i] = o
		found = found || o.Chosen
	}
	if !found && value != "" {
		marked = append(marked, Choice{value, value, true})
	}
	return marked
}

// Option returns a Choice that is not chosen.
func Option(value, label string) Choice { return Choice{Value: value, Label: label} }

// DomainOptions returns an option for each domain that the workspace can use. Its default domain is first, so
// that a select starts with it. It returns none if they can't be listed: forms still work then, with the
// default domain.
func (r *Request) DomainOptions() (options []Choice) {
	reply, _ := r.API.Control.ListDomains(r.Ctx, &kurzv1.ListDomainsRequest{})
	for _, d := range reply.GetDomains() {
		at := len(options)
		if d.GetWorkspaceDefault() {
			at = 0
		}
		options = slices.Insert(options, at, Option(d.GetHost(), d.GetHost()))
	}
	return options
}
