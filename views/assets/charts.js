// Draws each [data-chart] figure from the JSON in that attribute.
const plots = new Map();

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const exact = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const count = (n) => compact.format(n).replace("K", "k").replace(/[kMBT]/, " $&");
const date = (seconds, options) => new Date(seconds * 1000).toLocaleString("en-GB", options);
const scaled = (units) => (n) => {
  const [size, unit] = units.find(([size]) => n >= size) ?? units.at(-1);
  return `${Number((n / size).toPrecision(3))} ${unit}`;
};
const duration = scaled([[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]]);
const exactDuration = (n) => {
  const size = [86400, 3600, 60].find((size) => n >= size);
  const part = { 86400: 3600, 3600: 60, 60: 1 }[size];
  return size && n % size >= part ? `${duration(n - (n % size))} ${duration(Math.floor((n % size) / part) * part)}` : duration(size ? n - (n % size) : n);
};
const bytes = scaled([[2 ** 40, "TiB"], [2 ** 30, "GiB"], [2 ** 20, "MiB"], [1024, "KiB"], [1, "B"]]);

const wholeSteps = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11].flatMap((power) => [1, 2, 5].map((n) => n * 10 ** power));
const timeSteps = [0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, ...wholeSteps.map((n) => n * 86400)];
const units = {
  rate: { tick: (n) => `${count(n)}/s`, read: (n) => `${exact.format(n)}/s` },
  records: { tick: count, read: (n) => `${exact.format(n)} ${n === 1 ? "record" : "records"}`, steps: wholeSteps },
  seconds: { tick: duration, read: exactDuration, steps: timeSteps },
  bytes: { tick: bytes, read: bytes, steps: Array.from({ length: 50 }, (_, power) => 2 ** power) },
};
const clock = { hour: "2-digit", minute: "2-digit" };
const day = { day: "numeric", month: "short" };

// A canvas cannot read custom properties, but it can take a resolved colour.
const colorOf = (element, property) => () => getComputedStyle(element)[property];

// lonely lists the values between two gaps, which no line would show.
const lonely = ({ data }, series) => [...data[series].keys()].filter((i) => data[series][i] != null && data[series][i - 1] == null && data[series][i + 1] == null);

// describe words the values under the cursor, or else the latest.
function describe({ unit, step, lines, marks }, times, hovered) {
  const last = times.length - 1;
  const i = hovered ?? (lines[0].values[last] == null ? last - 1 : last);
  const known = lines.filter(({ values }) => values[i] != null);
  const figures = known.map(({ name, values }) => `${lines.length > 1 ? `${name} ` : ""}${units[unit].read(values[i])}`).join(" · ") || "no data";
  if (hovered == null) return figures;
  const near = Math.max(step, (times[last] - times[0]) / 100);
  const kinds = new Set(marks.filter(({ time }) => Math.abs(time - times[i]) <= near).map(({ kind }) => kind));
  return [date(times[i], step < 60 ? { ...clock, second: "2-digit" } : step < 600 ? clock : { ...day, ...clock }), figures, ...kinds].join(" · ");
}

function drawMarks(plot, marks, color, font) {
  const { ctx, bbox } = plot;
  ctx.save();
  Object.assign(ctx, { strokeStyle: color, fillStyle: color, lineWidth: devicePixelRatio, font: `${10 * devicePixelRatio}px ${font}`, textAlign: "center", textBaseline: "bottom" });
  ctx.setLineDash([3 * devicePixelRatio, 3 * devicePixelRatio]);
  let free = ctx.canvas.width;
  for (const { time, kind } of marks) {
    const x = Math.round(Math.min(Math.max(plot.valToPos(time, "x", true), bbox.left), bbox.left + bbox.width)) + 0.5;
    ctx.stroke(new Path2D(`M${x} ${bbox.top}v${bbox.height}`));
    const half = ctx.measureText(kind).width / 2;
    if (x + half > free) continue; // the newest labels win, and hovering names the others
    ctx.fillText(kind, x, bbox.top - 2);
    free = x - half - 6;
  }
  ctx.restore();
}

function create(figure, state) {
  const box = figure.querySelector(".plot");
  const readout = figure.querySelector(".readout");
  const unit = units[state.chart.unit];
  const muted = colorOf(readout, "color");
  const { fontFamily } = getComputedStyle(box);
  const axis = { stroke: muted, font: `11px ${fontFamily}`, grid: { stroke: colorOf(figure, "borderTopColor"), width: 1 }, ticks: { show: false } };
  const read = ({ cursor, data: [times] }) => (readout.textContent = describe(state.chart, times, cursor.idx));
  const timeTicks = (_, ticks, _axis, _space, step) => ticks.map((t) => date(t, step < 86400 && date(t, clock) !== "00:00" ? clock : day));
  const size = () => ({ width: box.clientWidth, height: box.clientHeight });
  const series = state.chart.lines.map((_, i) => {
    const stroke = colorOf(box, ["color", "borderTopColor", "borderBottomColor"][i]);
    const fill = i === 0 ? () => stroke().replace(")", ", 0.09)") : undefined;
    return { stroke, fill, width: 1.25, points: { show: false, filter: lonely, size: 4, fill: stroke } };
  });
  box.replaceChildren();
  const plot = new uPlot({
    ...size(),
    padding: [18, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, sync: { key: "charts" } },
    scales: { y: { range: (_, _min, max) => [0, Math.max(max * 1.1, 1)] } },
    axes: [
      { ...axis, size: 28, gap: 8, space: 56, incrs: timeSteps.filter((step) => step >= 60), grid: { show: false }, values: timeTicks },
      { ...axis, size: 60, space: 32, incrs: unit.steps, values: (_, ticks) => ticks.map(unit.tick) },
    ],
    series: [{}, ...series],
    hooks: { setCursor: [read], setData: [read], draw: [(plot) => drawMarks(plot, state.chart.marks, muted(), fontFamily)] },
  }, [[], ...series.map(() => [])], box);
  new ResizeObserver(() => plot.setSize(size())).observe(box);
  return plot;
}

export function drawCharts() {
  for (const [figure, { plot }] of plots) {
    if (!figure.isConnected) plots.delete(figure), plot.destroy();
  }
  for (const figure of document.querySelectorAll("[data-chart]")) {
    const state = plots.get(figure) ?? {};
    if (state.text === figure.dataset.chart) continue;
    state.text = figure.dataset.chart;
    const { start, step, lines } = (state.chart = JSON.parse(state.text));
    state.plot ??= create(figure, state);
    plots.set(figure, state);
    state.plot.setData([lines[0].values.map((_, i) => start + i * step), ...lines.map(({ values }) => values)]);
  }
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plots.forEach(({ plot }) => plot.redraw()));
drawCharts();
