package report

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/yuin/goldmark/v2/extension"
	"github.com/yuin/goldmark/v2/parser"
	markdownhtml "github.com/yuin/goldmark/v2/renderer/html"
	"golang.org/x/net/html"

	"github.com/sluice-ci/sluice/forge"
)

func TestRandomReportsRenderSafely(t *testing.T) {
	seedCount := uint64(150)
	if testing.Short() {
		seedCount = 15
	}
	for seed := range seedCount {
		random := generator{rand.New(rand.NewPCG(seed, 0))}
		report := random.generateReport(t)
		request := random.generateRequest(report)
		forgeLimit := report.Forge.GetBodyLimit()
		maxBytes := pickOne(random, forgeLimit, forgeLimit, random.IntN(20_000), random.IntN(2000))
		for format, body := range map[string]string{
			"plan":   RenderPlan(report, maxBytes),
			"drift":  RenderDrift(report, maxBytes),
			"apply":  RenderApply(report, &request, maxBytes),
			"notice": RenderNotice(request, maxBytes),
		} {
			if len(body) > maxBytes {
				t.Fatalf("seed %d, %s: body has %d bytes, expected at most %d", seed, format, len(body), maxBytes)
			}
			if err := validateBody(body, report.Forge); err != nil {
				t.Fatalf("seed %d, %s: %.600s", seed, format, err)
			}
		}
		if strings.Contains(RenderFullText(report), secretPrefix) {
			t.Fatalf("seed %d: the full text contains a secret", seed)
		}
	}
}

func TestValidateBodyRejectsUnsafeBodies(t *testing.T) {
	for _, body := range []string{
		secretPrefix,
		"```\nopen",
		"<details>",
		"hello @everyone",
		"/merge",
		"<img src=x>",
		"https://other.example",
		"# big",
		"| a |\n|---|\n| b | c |",
		"```mermaid\nflowchart LR\n  n0[\"a\"b\"]\n```",
	} {
		if validateBody(body, forge.GitLab) == nil {
			t.Errorf("validateBody(%q) = nil, expected an error", body)
		}
	}
}

var (
	graphLinePattern = regexp.MustCompile(
		`^(flowchart LR|  n\d+\["[\w/.#; -]*"\]|  n\d+ --> n\d+|  style n\d+ [\w:#,-]+)\n$`)
	// allowedTagPattern matches the HTML elements that the templates produce.
	allowedTagPattern = regexp.MustCompile(
		`^(h3|h4|p|ul|li|em|strong|code|pre|a|br|sub|blockquote|details|summary|table|thead|tbody|tr|th|td)$`)
)

// validateBody parses body as a forge would. It returns an error if body has a secret or unescaped untrusted text.
func validateBody(body string, forgeKind forge.Kind) error {
	switch {
	case strings.Contains(body, secretPrefix) || strings.Contains(body, encodedSecretPrefix):
		return errors.New("body contains a secret")
	case !utf8.ValidString(body) || strings.ContainsAny(body, "\r\x00\x1b\u202e"):
		return errors.New("body contains invalid UTF-8 or a control character")
	case forgeKind == forge.GitLab && strings.Contains("\n"+body, "\n/"):
		return errors.New("body contains a GitLab quick action")
	}
	if err := validateTables(body); err != nil {
		return err
	}
	// An unclosed block in body would include this paragraph.
	const lastParagraph = "the end"
	document, err := convertToHTML(body + "\n\n" + lastParagraph)
	if err != nil {
		return err
	}
	if !strings.HasSuffix(document, "<p>"+lastParagraph+"</p>\n") {
		return errors.New("body ends inside a block")
	}
	return validateHTML(document)
}

// validateTables returns an error if two rows of a table in body have different numbers of cells.
func validateTables(body string) error {
	expectedPipeCount := 0 // 0 outside a table
	for line := range strings.Lines(body) {
		if !strings.HasPrefix(line, "| ") && !strings.HasPrefix(line, "|-") {
			expectedPipeCount = 0
			continue
		}
		pipeCount := strings.Count(line, "|")
		if expectedPipeCount != 0 && pipeCount != expectedPipeCount {
			return fmt.Errorf("table row has %d pipes, expected %d: %s", pipeCount, expectedPipeCount, line)
		}
		expectedPipeCount = pipeCount
	}
	return nil
}

// convertToHTML renders GitHub Flavored Markdown, and preserves the raw HTML in it.
func convertToHTML(markdown string) (string, error) {
	source := []byte(markdown)
	syntaxTree := parser.New(parser.WithExtensions(extension.NewGFMParser())).Parse(source)
	renderer := markdownhtml.New(markdownhtml.WithUnsafe(), markdownhtml.WithExtensions(extension.NewGFMHTMLRenderer()))
	var document strings.Builder
	err := renderer.Render(&document, source, syntaxTree)
	return document.String(), err
}

// validateHTML returns an error if document has unbalanced tags, unexpected markup or unsafe text.
func validateHTML(document string) error {
	openTags := []html.Token{{}} // The first element is the parent of the top-level tokens.
	tokenizer := html.NewTokenizer(strings.NewReader(document))
	for tokenizer.Next() != html.ErrorToken {
		token := tokenizer.Token()
		parent := openTags[len(openTags)-1]
		switch {
		case token.Type == html.TextToken:
			if err := validateText(token.Data, parent); err != nil {
				return err
			}
		case !allowedTagPattern.MatchString(token.Data) || isUnexpectedLink(token):
			return fmt.Errorf("unexpected markup %s", token)
		case token.Type == html.EndTagToken && token.Data != parent.Data:
			return fmt.Errorf("%s closes %s", token, parent)
		case token.Type == html.EndTagToken:
			openTags = openTags[:len(openTags)-1]
		case token.Data != "br":
			openTags = append(openTags, token)
		}
	}
	if len(openTags) > 1 {
		return fmt.Errorf("unclosed tag %s", openTags[1])
	}
	return nil
}

// isUnexpectedLink reports whether token starts a link to anything other than the run.
func isUnexpectedLink(token html.Token) bool {
	return token.Type == html.StartTagToken && token.Data == "a" && !strings.HasPrefix(token.Attr[0].Val, runURL)
}

// validateText returns an error if text, which is a child of parent, is an invalid Mermaid graph or mentions a user.
func validateText(text string, parent html.Token) error {
	if strings.Contains(parent.String(), "language-mermaid") {
		for line := range strings.Lines(text) {
			if !graphLinePattern.MatchString(line) {
				return fmt.Errorf("invalid graph line %q", line)
			}
		}
	} else if parent.Data != "code" && strings.Contains(text, "@everyone") {
		return fmt.Errorf("mention in %q", text)
	}
	return nil
}
