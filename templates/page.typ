// The look of the PDF. The writer defines `house` above this, and calls these functions below it.
#let size(points) = points * house.scale

#let margins = (x: house.margin, top: house.margin - 4mm, bottom: house.margin - 2mm)

#set document(title: house.title, author: house.author, date: house.date)
#set text(font: house.fonts, size: size(10.5pt), fill: house.ink, lang: "en", hyphenate: false,
  number-type: "lining", features: (liga: 0), costs: (runt: 200%))
#set par(leading: 0.56em, spacing: 1em)
// Names each table that goes on from an earlier page, just above its repeated head. A query within the table would
// have Typst lay it out again.
#let continued = context for head in query(<head>) {
  let (at, (id, number)) = (head.location().position(), head.value)
  if at.page == here().page() and at.page > locate(label(id)).page() {
    place(top + left, dx: margins.x, dy: at.y - 1.2 * size(house.table-size),
      text(size(9.2pt), house.muted, emph[Table #number, continued]))
  }
}
#set page(
  paper: house.paper,
  margin: margins,
  foreground: continued,
  footer: context text(size(8.5pt), house.muted)[
    #house.running-title #h(1fr) Page #counter(page).display() of #counter(page).final().first()
  ],
)
#set list(marker: text(house.accent)[•], indent: 0.2em, body-indent: 0.6em, spacing: 0.72em)
#set enum(numbering: n => text(house.accent, weight: "bold")[#n.], body-indent: 0.6em, spacing: 0.72em)
#set strong(delta: 200)
#set super(typographic: false)
#set sub(typographic: false)
#show math.equation: set text(font: ("New Computer Modern Math", ..house.fonts))
#show regex("\\bp-values?"): box
#show link: set text(house.accent)
#show title: set text(size(22pt), weight: "semibold")
#show title: set par(leading: 0.38em)
#show title: set block(above: 0.5em, below: 0.58em)
#show heading: set text(weight: "semibold")
#show heading.where(level: 1): set text(size(14pt), house.accent)
#show heading.where(level: 1): set block(above: 1.35em, below: 0.65em)
#show heading.where(level: 2): set text(size(11.5pt))
#show heading.where(level: 2): set block(above: 1.2em, below: 0.62em)
#set figure(gap: 0.6em)
#show figure: set block(above: 1.25em, below: 1.35em)
#set place(clearance: 2.4em)
#show figure.where(kind: table): set figure.caption(position: top)
#show figure.caption: it => block(width: 100%, sticky: it.kind == table, align(left, text(size(9.5pt))[
  #text(house.accent, weight: "semibold")[#it.supplement #context it.counter.display(it.numbering).] #it.body
]))

// The writer reads back where its marks fell, to find the pages that end in a gap.
#let between(holder) = [#metadata(holder)<mark>]
// Outside a box, a mark at the end of a paragraph would move on with the next block.
#let mark(holder) = box(between(holder))
#let text-height() = page.height - margins.top - margins.bottom
#let read-marks() = context [#metadata(query(<mark>).map(mark => {
  let at = mark.location().position()
  (mark.value, at.page, 1 - (at.y - margins.top) / text-height())
}))<marks>]

#let paragraph(body, sticky: false) = if sticky { block(sticky: true, body) } else { parbreak() + body + parbreak() }
#let muted = text.with(fill: house.muted)
#let alert = text.with(fill: house.alert, weight: "semibold")
#let mono = text.with(font: ("DejaVu Sans Mono", ..house.fonts), size: 0.8em)
#let kicker(body) = block(sticky: true, below: 0.8em,
  text(size(8.5pt), house.accent, weight: "semibold", tracking: 0.08em, upper(body)))
#let lead = text.with(size: size(12pt))
#let note = text.with(size: size(9.2pt), fill: house.muted)
#let formula(body) = pad(left: 1.6em, par(leading: 0.75em, hanging-indent: 1.6em, body))
#let words(body) = text(font: house.fonts, body)
// Inline, since only then does Typst break its lines; and measured by its ink, so that fractions push lines apart.
#let maths(body, alt, full-size: false) = {
  set text(top-edge: "bounds", bottom-edge: "bounds") if full-size
  math.equation(alt: alt, if full-size { math.display(body) } else { body })
}
#let keep(body, breakable: false) = if breakable { body } else {
  place.flush()
  block(width: 100%, above: 1.6em, breakable: false, body)
}
#let tied = block.with(width: 100%, above: 1.25em, below: 1em, sticky: true)
#let writing-line(mark, sticky: false) = block(width: 100%, height: 2em, above: 0pt, below: 0pt, breakable: false, sticky: sticky,
  stroke: (bottom: 0.4pt + house.rule), place(bottom, mark))
#let head(level, number, body) = heading(level: level, if number == "" { body } else [#number#sym.space.en#body])

#let masthead(body) = block(width: 100%, below: 1.6em, if house.logo == none { body } else {
  grid(columns: (1fr, auto), column-gutter: 1.5em, body, house.logo)
})

#let panel = block.with(width: 100%, fill: house.tint, stroke: (left: 2pt + house.accent),
  inset: (x: 1em, y: 0.85em), above: 1.1em, below: 1.1em)

#let listing(lines, breakable: true) = block(width: 100%, fill: rgb("#f4f5f7"), inset: 0.8em, breakable: breakable, {
  set par(hanging-indent: 2.5em, spacing: 0.5em, leading: 0.5em)
  for line in lines { par(mono(size: 7.8pt, [#box()#line])) }
})

#let facts(..items, breakable: true) = block(above: 1.2em, below: 1.2em, breakable: breakable, text(size(10pt), grid(
  columns: (22%, 1fr), column-gutter: 0.8em, row-gutter: 0.68em,
  ..items.pos().chunks(2).map(((name, value)) => (muted(name), value)).flatten(),
)))

#let shrunk(body) = layout(room => {
  let factor = calc.min(1, room.width / calc.max(measure(body).width, 1pt))
  if factor == 1 or factor < 0.6 { body } else { scale(factor * 100%, origin: left + bottom, box(width: 200%, body)) }
})

#let tiles(..items) = {
  let pairs = items.pos().chunks(2)
  block(width: 100%, stroke: (y: 0.5pt + house.rule), inset: (y: 0.95em), above: 1.4em, below: 1.4em, breakable: false, grid(
    columns: (1fr,) * pairs.len(), column-gutter: 1.2em, row-gutter: 0.55em,
    ..pairs.map(pair => shrunk(text(size(19pt), house.accent, weight: "semibold", pair.at(1)))),
    ..pairs.map(pair => note(par(leading: 0.42em, pair.at(0)))),
  ))
}

// Ends page one, unless that has already run over: then what follows shares page two. The contents stay if they fit.
#let turn(contents) = block(height: 0pt, above: 0pt, below: 0pt)[#metadata(none)<turn>] + context {
  // The first layout has no positions yet. With the usual case as its guess, the second seldom moves anything.
  let turns = query(selector(<turn>).before(here()))
  let at = if turns == () { (page: 1, y: 0pt) } else { turns.last().location().position() }
  let needed = measure(contents, width: page.width - 2 * margins.x).height + 3em.to-absolute()
  let fits = at.page == 1 and at.y + needed < page.height - margins.bottom
  if fits { contents }
  if at.page == 1 { pagebreak(weak: true) }
  if not fits { contents }
}

#let contents(entries) = block(breakable: false, above: 1.6em, below: 1.6em, {
  kicker[Contents]
  let entry((id, number, name)) = link(label(id), text(size(10pt), house.ink, grid(
    columns: (1.6em, 1fr, 1.6em), align: (left, left, right),
    muted(number), name, context muted(str(locate(label(id)).page())),
  )))
  let half = calc.max(1, calc.ceil(entries.len() / 2))
  grid(columns: (1fr, 1fr), column-gutter: 4.5em,
    ..entries.chunks(half).map(part => stack(spacing: 0.6em, ..part.map(entry))))
})

#let captioned(body, caption, id, kind, placement: none) = if caption == none { block(above: 1em, below: 1.1em, body) } else [
  #figure(body, caption: caption, kind: kind, placement: placement)#label(id)
]

// A figure that stays in the text waits for those that float, so that they keep their order. `cut` is a share of the page.
#let plate(picture, caption, id, mark, floats: false, cut: 0) = {
  if not floats { place.flush() }
  let mark = if not floats { mark }
  let fitted = layout(room => {
    let height = measure(picture, width: room.width).height
    let factor = (calc.min(height, 0.85 * text-height()) - cut * text-height()) / height
    block(width: factor * 100%, place(top, mark) + picture + if caption == none { place(bottom, mark) })
  })
  captioned(fitted, if caption != none { caption + mark }, id, image, placement: if floats { top })
}

// Typst keeps rows on one page only if a cell spans them, so each table has a last column of no width for such cells.
#let tie(rows) = table.cell(rowspan: rows, inset: 0pt, stroke: none)[]
#let head-mark(id, number) = table.cell(inset: 0pt, stroke: none)[#metadata((id, number))<head>]
#let table-note(columns, body) = table.cell(colspan: columns, align: left, inset: (x: 0pt, top: 0.6em, bottom: 0pt), stroke: none,
  text(size(8.5pt), house.muted, number-width: auto, body))

#let sheet(caption, id, widths, aligns, head, cells, head-rows, body-rows, shrink: 1) = {
  show figure: set block(breakable: true)
  let body = block(width: 100%, {
    set align(left)
    set par(leading: 0.42em)
    set text(size(house.table-size) * shrink, number-width: "tabular")
    set table.cell(breakable: false)
    table(
      columns: (..widths, 0pt),
      inset: (x: 0.5em, y: 0.39em),
      align: (..aligns, left),
      stroke: (_, y) => (
        top: if y == 0 { 0.7pt + house.ink } else if y > head-rows { 0.3pt + house.rule },
        bottom: if y == head-rows - 1 { 0.4pt + house.ink },
      ),
      ..if head-rows > 0 { (table.header(..head, table.hline(stroke: 0.4pt + house.ink)),) },
      ..cells,
      table.hline(y: head-rows + body-rows, stroke: 0.7pt + house.ink),
    )
  })
  captioned(body, caption, id, table)
}
