// Lets each threshold be dragged, and counts what it would miss and reject.
for (const chart of document.querySelectorAll(".chart")) {
  const { span: [low, high], threshold, scores: [good, defective], bounds } = JSON.parse(chart.dataset.chart);
  const [svg, input, handle, value] = ["svg", "input", ".handle", "code span"].map((name) => chart.querySelector(name));
  const [misses, alarms] = chart.querySelectorAll("output");
  const percent = (share) => `${(100 * share).toFixed(1)}%`;
  const rate = (wrong, all, name, table) => `${wrong} of ${all.length} ${name} (${table[wrong].map(percent).join(" to ")})`;

  function show(at) {
    const place = (Math.asinh(at) - low) / (high - low);
    handle.setAttribute("transform", `translate(${960 * Math.min(1, Math.max(0, place))})`);
    misses.value = rate(defective.filter((score) => score <= at).length, defective, "defects", bounds[1]);
    alarms.value = rate(good.filter((score) => score > at).length, good, "good parts", bounds[0]);
    value.textContent = at;
  }

  function drag(event) {
    const { left, width } = svg.getBoundingClientRect();
    const place = Math.min(1, Math.max(0, (event.clientX - left) / width));
    show((input.value = Number(Math.sinh(low + place * (high - low)).toFixed(2))));
  }

  svg.onpointerdown = (event) => (svg.setPointerCapture(event.pointerId), drag(event));
  svg.onpointermove = (event) => svg.hasPointerCapture(event.pointerId) && drag(event);
  input.oninput = () => Number.isFinite(input.valueAsNumber) && show(input.valueAsNumber);
  show(threshold);
  value.textContent = Number(threshold.toPrecision(7));
}
