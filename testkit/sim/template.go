package sim

import (
	"strings"
	"sync"
)

// A template is JSON with two additions:
//
//	$name                    a field's value
//	<name>…<else>…</>        a choice by a condition; <else> is optional
//
// White space outside strings is dropped and, for an indented template, put
// back as Stripe does. All of that happens once, so rendering only copies.
type template struct{ parts func() []part }

type (
	field     func(b []byte, v *view) []byte
	condition func(v *view) bool
)

// part is text, then either a field or a choice.
type part struct {
	text    string
	field   field
	when    condition
	yes, no []part
}

// dialect is the fields and conditions that one provider's templates may use.
type dialect struct {
	indented   bool
	fields     map[string]field
	conditions map[string]condition
}

// template compiles on first use, so that a program which links the simulator
// does not pay for it at start-up.
func (d *dialect) template(source string) *template {
	return &template{sync.OnceValue(func() []part {
		return (&compiler{dialect: d, rest: source}).block()
	})}
}

func (t *template) render(b []byte, v *view) []byte { return render(b, t.parts(), v) }

func render(b []byte, parts []part, v *view) []byte {
	for i := range parts {
		p := &parts[i]
		b = append(b, p.text...)
		switch {
		case p.field != nil:
			b = p.field(b, v)
		case p.when == nil:
		case p.when(v):
			b = render(b, p.yes, v)
		default:
			b = render(b, p.no, v)
		}
	}
	return b
}

type compiler struct {
	*dialect
	rest   string
	depth  int
	quoted bool
}

// block compiles up to the next <else> or </> of its own level.
func (c *compiler) block() (parts []part) {
	var text []byte
	for c.rest != "" && !strings.HasPrefix(c.rest, "<else>") && !c.skip("</>") {
		var p part
		switch {
		case c.skip("$"):
			p.field = lookUp(c.name(), c.fields, commonFields)
		case c.skip("<"):
			p.when = lookUp(c.name(), c.conditions, commonConditions)
			c.skip(">")
			if p.yes = c.block(); c.skip("<else>") {
				p.no = c.block()
			}
		default:
			text = c.copy(text)
			continue
		}
		p.text, text = string(text), nil
		parts = append(parts, p)
	}
	return append(parts, part{text: string(text)})
}

func (c *compiler) skip(prefix string) (found bool) {
	c.rest, found = strings.CutPrefix(c.rest, prefix)
	return found
}

func (c *compiler) name() string {
	after := strings.TrimLeft(c.rest, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ")
	name := c.rest[:len(c.rest)-len(after)]
	c.rest = after
	return name
}

func lookUp[T any](name string, own, common map[string]T) T {
	if found, ok := own[name]; ok {
		return found
	}
	if found, ok := common[name]; ok {
		return found
	}
	panic("sim: a template uses the unknown name " + name)
}

// copy moves one character of the source to text, with the layout around it.
func (c *compiler) copy(text []byte) []byte {
	char := c.rest[0]
	c.rest = c.rest[1:]
	switch {
	case char == '"':
		c.quoted = !c.quoted
	case c.quoted:
	case char == ' ' || char == '\t' || char == '\n':
		return text
	case !c.indented:
	case char == '{' && c.skip("}"):
		return append(text, "{}"...)
	case char == '[' && c.skip("]"):
		return append(text, "[]"...)
	case char == '{' || char == '[':
		c.depth++
		return c.newLine(append(text, char))
	case char == '}' || char == ']':
		c.depth--
		text = c.newLine(text)
	case char == ',':
		return c.newLine(append(text, char))
	case char == ':':
		return append(text, ": "...)
	}
	return append(text, char)
}

func (c *compiler) newLine(text []byte) []byte {
	return append(append(text, '\n'), strings.Repeat("  ", c.depth)...)
}
