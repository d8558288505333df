package docs

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"regexp"
	"strings"
)

// A program is a whole file, or a fragment with those that continue it.
type program struct {
	whole                             string
	imports, declarations, statements string
	depth                             int // each block's statements are nested in the last's
}

var blockPattern = regexp.MustCompile("(?m)((?:^[ \t]*<!--(?:[^-]|-[^-])*-->\\s*)*)^[ \t]*```go[ \t]*\n((?s:.*?))^[ \t]*```")

var commentPattern = regexp.MustCompile(`(?s)<!--\s*(assume:|continues)(.*?)-->`)

// programs returns a page's code. Line directives make errors point into the page.
func programs(page, text string) (all []*program) {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	for _, at := range blockPattern.FindAllStringSubmatchIndex(text, -1) {
		comments, code, line := text[at[2]:at[3]], text[at[4]:at[5]], 1+strings.Count(text[:at[4]], "\n")
		p, assumed := new(program), ""
		for _, comment := range commentPattern.FindAllStringSubmatch(comments, -1) {
			if comment[1] == "assume:" {
				assumed += locate(page, line-2, comment[2])
			} else if last := len(all) - 1; last >= 0 {
				p, all = all[last], all[:last]
			}
		}
		if all = append(all, p); parse(code, parser.PackageClauseOnly) != nil {
			p.whole = locate(page, line, code)
			continue
		}
		p.declarations += assumed
		p.add(page, line, code)
	}
	return all
}

func locate(page string, line int, code string) string {
	return fmt.Sprintf("//line %s:%d\n%s\n", page, line, code)
}

func parse(source string, mode parser.Mode) *ast.File {
	file, err := parser.ParseFile(token.NewFileSet(), "", source, mode)
	if err != nil {
		return nil
	}
	return file
}

// add sorts a fragment's parts, each the fewest lines that parse.
func (p *program) add(page string, line int, code string) {
	hasStatements := parse("package p\n"+code, 0) == nil
	p.statements, p.depth = p.statements+"{\n", p.depth+1
	part := ""
	for text := range strings.Lines(code) {
		part += text
		located, start := locate(page, line, part), strings.TrimSpace(part)
		switch declares := parse("package p\n"+part, 0) != nil; {
		case declares && strings.HasPrefix(start, "import"):
			p.imports += located
		case declares && (!hasStatements || !strings.HasPrefix(start, "var")):
			p.declarations += located
		case parse("package p\nfunc _() {\n"+part+"}", 0) != nil:
			p.statements += located
		default:
			continue
		}
		line, part = line+strings.Count(part, "\n"), ""
	}
	p.statements += locate(page, line, part) // for the compiler to explain
}

// source returns the file, importing from packages, which is by name.
func (p *program) source(packages map[string]string) string {
	if p.whole != "" {
		return p.whole
	}
	body := p.declarations + "func _(ctx context.Context, g *timely.Graph) (_ error) {\n" + p.statements + strings.Repeat("}", p.depth) + "\nreturn\n}\n"
	imports := p.imports
	if file := parse("package p\n"+body, 0); file != nil {
		for _, name := range file.Unresolved {
			path, known := packages[name.Name]
			if known && !strings.Contains(imports, "/"+name.Name+`"`) && !strings.Contains(imports, `"`+path+`"`) {
				imports += fmt.Sprintf("import %q\n", path)
			}
		}
	}
	return "package fragment\n" + imports + body
}
