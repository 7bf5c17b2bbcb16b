// Themes and topics over time.

function timeView() {
  if (periods.length < 2) return card("Over time", "There are too few posts to show a course over time.");
  const centre = ({ series }) => sum(series.map((share, i) => share * i)) / (sum(series) || 1);
  const shown = descending(themes, (theme) => -centre(theme));
  const order =
    summary.period === "batch"
      ? " The posts have no usable times, so they are in the order of learning."
      : "";
  return [
    card(
      `Themes by ${summary.period}`,
      `The earliest first. A row is strongest where its share peaked.${order}`,
      shown.map(heatRow),
      html("div.heat", html("span"), timeAxis()),
    ),
    html("div.side-by-side", trendCard("New topics", ["new"], 8), trendCard("Rising topics", ["rising"], 8)),
    html("div.side-by-side", trendCard("Fading topics", ["fading"], 8), activityCard()),
  ];
}
