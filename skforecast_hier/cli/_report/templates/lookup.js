// Looks a node up in the data that is packed into the page. Names only ever go in as text.
(async () => {
  const byId = (id) => document.getElementById(id);
  const { dates, runs } = JSON.parse(byId("layout").textContent);
  const bytes = Uint8Array.from(atob(byId("nodes").textContent), (char) => char.charCodeAt(0));
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const nodes = await new Response(unpacked).json();
  const folded = nodes.map((node) => node.label.toLowerCase());
  const periods = runs.flat();
  const MOST_MATCHES = 12;
  const amount = (value) => (value == null ? "" : value.toLocaleString("en"));

  function add(parent, tag, text = "", attributes = {}) {
    const inChart = tag === "svg" || parent instanceof SVGElement;
    const child = inChart ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
    child.textContent = text;
    for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
    return parent.appendChild(child);
  }

  function drawChart(parent, node) {
    const [width, height, left] = [Math.max(parent.clientWidth, 280), 200, 56];
    const values = [0, ...node.sales, ...node.q10, ...node.q90, ...node.forecast];
    const [low, high] = [Math.min(...values), Math.max(...values) || 1];
    const x = (period) => left + ((width - left - 10) * period) / Math.max(dates.length - 1, 1);
    const y = (value) => 8 + ((height - 30) * (high - value)) / (high - low);
    // A single value is drawn as a short dash.
    const points = (at, own) =>
      (at.length > 1 ? at : [at[0] - 0.3, at[0] + 0.3]).flatMap((period, i) => {
        const value = own[i % own.length];
        return value == null ? [] : [`${x(period)},${y(value)}`];
      });
    const svg = add(parent, "svg", "", { viewBox: `0 0 ${width} ${height}`, role: "img" });
    for (const value of [low, high]) {
      add(svg, "line", "", { class: "grid", x1: left, x2: width - 10, y1: y(value), y2: y(value) });
      const text = value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
      add(svg, "text", text, { x: left - 6, y: y(value) + 4, "text-anchor": "end" });
    }
    add(svg, "text", dates[0], { x: left, y: height - 5 });
    add(svg, "text", dates.at(-1), { x: width - 10, y: height - 5, "text-anchor": "end" });
    const line = (kind, at, own) => add(svg, "polyline", "", { class: kind, points: points(at, own).join(" ") });
    line("sales", [...node.sales.keys()], node.sales);
    runs.forEach((run, number) => {
      const of = (own) => own.slice(number * run.length, (number + 1) * run.length);
      const band = [...points(run, of(node.q10)), ...points(run, of(node.q90)).reverse()];
      add(svg, "polygon", "", { class: "band", points: band.join(" ") });
      if (node.uplift) line("baseline", run, of(node.forecast).map((value, i) => value - node.uplift[i]));
      line("forecast", run, of(node.forecast));
    });
  }

  function show(node) {
    const parent = byId("node");
    parent.replaceChildren();
    add(parent, "h3", node.label);
    drawChart(parent, node);
    const sold = periods[0] < node.sales.length && periods.map((period) => node.sales[period]);
    const columns = Object.entries({ Sold: sold, Forecast: node.forecast, Uplift: node.uplift, Low: node.q10, High: node.q90 })
      .filter(([, own]) => own);
    const table = add(parent, "table");
    const header = add(table, "tr");
    for (const title of ["Date", ...columns.map(([name]) => name)]) add(header, "th", title);
    periods.forEach((period, i) => {
      const row = add(table, "tr");
      for (const text of [dates[period], ...columns.map(([, own]) => amount(own[i]))]) add(row, "td", text);
    });
  }

  function search() {
    const text = byId("search").value.trim().toLowerCase();
    const words = text.split(/\s+/);
    const found = text ? nodes.filter((_, i) => words.every((word) => folded[i].includes(word))) : [];
    const matches = byId("matches");
    matches.replaceChildren();
    byId("node").replaceChildren();
    if (text && !found.length) add(matches, "p", "Nothing here has that name.");
    for (const node of found.slice(0, MOST_MATCHES)) add(matches, "button", node.label).onclick = () => show(node);
    if (found.length > MOST_MATCHES) add(matches, "p", `${amount(found.length - MOST_MATCHES)} more match.`);
    if (found.length) show(nodes[folded.indexOf(text)] ?? found[0]);
  }

  byId("search").oninput = search;
  byId("search").disabled = false;
  byId("search").value = decodeURIComponent(location.hash.slice(1));
  search();
})();
