// Charts. Their labels are HTML and their shapes stretch, so they fit any width.

function sparkline(item) {
  if (periods.length < 2) return null;
  const [top, last] = [largest(item.series) || 1, periods.length - 1];
  const spoken = periods.filter((period) => period.tokens);
  const points = spoken.map(
    ({ index }) => `${(100 * index) / last},${29 - (27 * item.series[index]) / top}`,
  );
  return svg(
    "svg",
    { class: "spark", viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": "true" },
    svg("polygon", { points: `0,30 ${points.join(" ")} 100,30` }),
    svg("polyline", { points: points.join(" ") }),
  );
}

/** Five evenly spaced names, of which a narrow chart hides every other one. */
function timeAxis() {
  const ticks = [0, 1, 2, 3, 4].map((tick) => periods[Math.round((tick * (periods.length - 1)) / 4)]);
  return html(
    "div.axis",
    [...new Set(ticks)].map(({ name }) => html("span", name)),
  );
}

/** A column for each period. The recent ones, which trends are judged on, are highlighted. */
function columnChart(values, format) {
  const top = largest(values) || 1;
  const column = ({ index, name }) =>
    html(
      firstRecent > 0 && index >= firstRecent ? "div.recent" : "div",
      { title: `${name}: ${format(values[index])}` },
      html("i", { style: { height: width(values[index] / top) } }),
    );
  const label = `By ${summary.period}, up to ${format(top)}`;
  return html(
    "figure",
    html("figcaption", html("span", format(top)), firstRecent > 0 && html("span", "highlighted: recent")),
    html("div.columns", { role: "img", "aria-label": label }, periods.map(column)),
    timeAxis(),
  );
}

/** A group's largest themes, side by side. The grey rest is all the others. */
function mixBar(group) {
  const segment = ({ item, share }) =>
    html("i.hued", {
      title: `${item.label}: ${percent(share)}`,
      style: { ...item.colour, width: width(share) },
    });
  return html("span.mix", group.themes.slice(0, 8).map(segment));
}

/** Squarified boxes for falling `sizes`, in a rectangle: rows grow while their shapes get squarer. */
function squarify(sizes, x, y, w, h) {
  if (!sizes.length) return [];
  const [side, areaOfOne] = [Math.min(w, h), (w * h) / sum(sizes)];
  const depth = (count) => (sum(sizes.slice(0, count)) * areaOfOne) / side;
  const worst = (count) => {
    const square = depth(count) ** 2 / areaOfOne;
    return Math.max(sizes[0] / square, square / sizes[count - 1]);
  };
  let count = 1;
  while (count < sizes.length && worst(count + 1) <= worst(count)) count++;
  const d = depth(count);
  let along = 0;
  const row = sizes.slice(0, count).map((size) => {
    const [start, length] = [along, (size * areaOfOne) / d];
    along += length;
    return w >= h ? [x, y + start, d, length] : [x + start, y, length, d];
  });
  const rest = w >= h ? [x + d, y, w - d, h] : [x, y + d, w, h - d];
  return [...row, ...squarify(sizes.slice(count), ...rest)];
}

function treemap(shown) {
  const aspect = innerWidth < 860 ? 0.3 : 2; // under the real one, so that boxes are wide enough for words
  const boxes = squarify(
    shown.map((item) => item.posts),
    0,
    0,
    aspect,
    1,
  );
  const tile = (item, i) => {
    const [x, y, w, h] = boxes[i];
    const place = { left: width(x / aspect), top: width(y), width: width(w / aspect), height: width(h) };
    const words = item.words.map(({ word }) => word).filter((word) => !item.label.includes(word));
    return html(
      "a.hued",
      {
        href: item.href,
        title: `${item.label}: ${percent(item.share)}`,
        style: { ...item.colour, ...place },
      },
      html("small", percent(item.share)),
      html("b", item.label),
      html("span", words.slice(0, 16).join(" ")),
    );
  };
  return html("div.treemap", shown.map(tile));
}

/** A row of cells for a theme, the strongest where its share was highest. */
function heatRow(item) {
  const top = largest(item.series) || 1;
  const cell = (share, i) =>
    html("i", { title: `${periods[i].name}: ${percent(share)}`, style: { opacity: share / top } });
  return html("div.heat", itemLink(item), html("span.cells", item.series.map(cell)));
}
