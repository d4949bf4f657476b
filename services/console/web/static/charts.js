// Draws each chart from the JSON beside it, in the current theme's colours.
{
  const OPTIONS = { displayModeBar: false, responsive: true, showTips: false };
  const drawn = new WeakMap();

  const colourOf = (variable) => {
    const probe = document.body.appendChild(document.createElement("i"));
    probe.style.color = `var(${variable})`;
    const { color } = getComputedStyle(probe);
    probe.remove();
    return color;
  };

  const themed = (layout) => {
    const axis = {
      automargin: true,
      gridcolor: colourOf("--line"),
      zerolinecolor: colourOf("--edge"),
      zeroline: false,
      separatethousands: true,
    };
    const common = {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colourOf("--muted") },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      margin: { t: 8, r: 8, b: 8, l: 8 },
      legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", itemsizing: "constant" },
      hoverlabel: { align: "left" },
      hovermode: "closest",
      // On a touch screen, dragging scrolls the page instead of zooming.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      xaxis: axis,
      yaxis: axis,
    };
    return { showlegend: true, uirevision: "kept", template: { layout: common }, ...layout };
  };

  // Zoom all time charts together, and update the link that loads the zoomed range in more detail.
  const followZoom = (plot) => {
    const { range, autorange } = plot.layout.xaxis;
    for (const other of document.querySelectorAll(".plot")) {
      const own = other.layout?.meta?.seconds && other.layout.xaxis;
      if (own && (autorange ? !own.autorange : String(own.range) !== String(range))) {
        Plotly.relayout(other, autorange ? { "xaxis.autorange": true } : { "xaxis.range": [...range] });
      }
    }
    const link = document.querySelector("[data-stretch]");
    if (!link) return;
    const address = new URL(link.href);
    address.searchParams.set("from", (range[0] * plot.layout.meta.seconds).toFixed(3));
    address.searchParams.set("to", (range[1] * plot.layout.meta.seconds).toFixed(3));
    link.href = address;
    link.hidden = autorange || !plot.layout.meta.thinned;
  };

  const draw = async (source, isForced) => {
    const figure = source.closest("figure");
    const plot = figure.querySelector(".plot");
    const isNew = !drawn.has(plot);
    if (drawn.get(plot) === source.textContent && !isForced) return;
    drawn.set(plot, source.textContent);
    const { data, layout } = JSON.parse(source.textContent, (key, value) =>
      key.endsWith("color") ? colourOf(value) : value,
    );
    await Plotly.react(plot, data, themed(layout), OPTIONS);
    if (!isNew) return;
    if (layout.meta?.seconds) plot.on("plotly_relayout", () => followZoom(plot));
    const { trials } = figure.dataset;
    plot.on("plotly_click", ({ points: [{ customdata }] }) => {
      if (trials && customdata) location.assign(trials + customdata);
    });
  };

  const drawAll = (root, isForced) => {
    for (const source of root.querySelectorAll(".chart script")) draw(source, isForced);
  };
  drawAll(document);
  document.addEventListener("replaced", (event) => drawAll(event.target));
  document.addEventListener("themed", () => drawAll(document, true));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawAll(document, true));
}
