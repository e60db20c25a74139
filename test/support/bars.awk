# Draws bar charts as one SVG image, two to a row.
# Each line of input is a bar, with tabs between: title (text), axis (text), label (text), value (number).
{
    if (!(($1, $2) in charts)) {
        charts[$1, $2] = ++count
        title[count] = $1
        axis[count] = $2
    }
    chart = charts[$1, $2]
    bar = ++bars[chart]
    label[chart, bar] = $3
    value[chart, bar] = $4
    if ($4 > highest[chart])
        highest[chart] = $4
}

function text(x, y, words, style) {
    printf "<text x=\"%d\" y=\"%d\"%s>%s</text>\n", x, y, style, words
}

END {
    width = 400; height = 230; margin = 30; tallest = 125
    printf "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\"", 2 * width,
        height * int((count + 1) / 2)
    print " font-family=\"sans-serif\" font-size=\"12\" text-anchor=\"middle\">"
    print "<rect width=\"100%\" height=\"100%\" fill=\"white\"/>"
    for (chart = 1; chart <= count; chart++) {
        left = (chart - 1) % 2 * width
        top = int((chart - 1) / 2) * height
        base = top + height - 50
        step = (width - 2 * margin) / bars[chart]
        text(left + width / 2, top + 25, title[chart], " font-weight=\"bold\"")
        text(left + width / 2, base + 34, axis[chart], " fill=\"#555\"")
        for (bar = 1; bar <= bars[chart]; bar++) {
            x = left + margin + (bar - 0.5) * step
            size = highest[chart] ? tallest * value[chart, bar] / highest[chart] : 0
            printf "<rect x=\"%d\" y=\"%.1f\" width=\"%d\" height=\"%.1f\" fill=\"#3b6ea5\"/>\n",
                x - step / 3, base - size, step * 2 / 3, size
            text(x, base - size - 5, value[chart, bar], "")
            text(x, base + 16, label[chart, bar], "")
        }
    }
    print "</svg>"
}
