# Turns tshark's table of fields into the lines that decode_capture prints.
NR == 1 { split($0, names); next }
{
    for (column = 2; column <= NF; column++) {
        if ($column == "")
            continue
        line = ""
        count = split($column, values, ",")
        for (i = 1; i <= count; i++) {
            sub(/^0x0*/, "", values[i])
            line = line (i > 1 ? "," : "") (values[i] == "" ? 0 : values[i])
        }
        print $1, names[column], line
    }
}
