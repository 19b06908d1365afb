package fleetstatus

import (
	_ "embed"
	"io"
	"slices"
	"strconv"

	"golang.org/x/net/html"

	"kairos-kubeadm/internal/api"
)

//go:embed page.css
var style string

// WritePage writes one page that has no script and fetches nothing.
// It is a tree whose text the renderer escapes, and no template, which would make the binary a fifth larger.
func (v View) WritePage(w io.Writer) error {
	heads, rings := element("tr"), element("ul")
	for _, heading := range headings {
		heads.AppendChild(with(element("th", text(heading)), "scope", "col"))
	}
	for _, ring := range v.Rings {
		rings.AppendChild(element("li", text(ring.String())))
	}
	table := element("table", element("thead", heads))
	for _, site := range v.Sites {
		table.AppendChild(v.rows(site))
		table.AppendChild(text("\n"))
	}
	title := "Fleet " + v.Fleet
	page := &html.Node{Type: html.DocumentNode}
	page.AppendChild(&html.Node{Type: html.DoctypeNode, Data: "html"})
	page.AppendChild(with(element("html",
		element("head",
			with(element("meta"), "charset", "utf-8"),
			with(with(element("meta"), "http-equiv", "Content-Security-Policy"), "content", "default-src 'none'; style-src 'unsafe-inline'"),
			with(with(element("meta"), "name", "viewport"), "content", "width=device-width"),
			element("title", text(title)), element("style", text(style)),
		),
		element("body", element("h1", text(title)), element("p", text(v.total()+" Ages are as of "+api.Day(v.Time)+".")), rings, table),
	), "lang", "en"))
	page.AppendChild(text("\n"))
	return html.Render(w, page)
}

func (v View) rows(site Site) *html.Node {
	cells := v.cells(site)
	row := element("tr", with(element("th", text(cells[0])), "scope", "row"))
	for _, cell := range cells[1:] {
		row.AppendChild(element("td", text(cell)))
	}
	class := "doubtful"
	if site.State == Well {
		class = "well"
	} else if slices.Index(worstFirst, site.State) <= slices.Index(worstFirst, Silent) {
		class = "bad"
	}
	rows := with(element("tbody", row), "class", class)
	if remark := site.remark(); remark != "" {
		rows.AppendChild(element("tr", with(element("td", text(remark)), "colspan", strconv.Itoa(len(cells)))))
	}
	return rows
}

func text(content string) *html.Node { return &html.Node{Type: html.TextNode, Data: content} }

func element(name string, children ...*html.Node) *html.Node {
	node := &html.Node{Type: html.ElementNode, Data: name}
	for _, child := range children {
		node.AppendChild(child)
	}
	return node
}

func with(node *html.Node, attribute, value string) *html.Node {
	node.Attr = append(node.Attr, html.Attribute{Key: attribute, Val: value})
	return node
}
