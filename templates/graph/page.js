
"use strict";

// Node labels are readable at READABLE_SCALE and above. Below OVERVIEW_SCALE, only the names of roots are drawn.
const READABLE_SCALE = 0.55;
const OVERVIEW_SCALE = 0.22;
const MIN_SCALE = 0.005;
const MAX_SCALE = 4;
const MAX_FIT_SCALE = 1.25;
const ZOOM_BUTTON_FACTOR = 1.5;
// A pointer that moves further than this many pixels is a drag, not a click.
const MAX_CLICK_DISTANCE = 4;
const MAX_LISTED_SHAPES = 200;

const canvas = document.getElementById("canvas");
const drawing = document.getElementById("drawing");
const panel = document.getElementById("panel");
const searchInput = document.getElementById("search");
// The model is pageModel of internal/graph/draw.
const model = JSON.parse(document.getElementById("model").textContent);

// Shapes

// buildShapes returns the model's shapes by element ID, each with its SVG element and its direct neighbors.
function buildShapes() {
  const shapesByKey = new Map();
  for (const [index, shape] of (model.shapes ?? []).entries()) {
    const key = "n" + index;
    const name = shape.id ?? shape.stubTitle;
    shapesByKey.set(key, { ...shape, name, element: document.getElementById(key), upstream: [], downstream: [] });
  }
  for (const [index, arrowElement] of canvas.querySelectorAll(".arrow").entries()) {
    const [consumer, producer] = model.arrows[index].map((key) => shapesByKey.get(key));
    consumer.upstream.push({ neighbor: producer, arrowElement });
    producer.downstream.push({ neighbor: consumer, arrowElement });
  }
  return shapesByKey;
}

const shapes = buildShapes();

// addOverviewLabel draws the name of a root across its frame, as large as fits, with the parent directory above it.
function addOverviewLabel(frame) {
  const [rectangle, title] = frame.children;
  const width = rectangle.width.baseVal.value;
  const height = rectangle.height.baseVal.value;
  const maxFontSize = Math.min(height / 2.4, Math.max(model.size.w, model.size.h) / 110);
  const nameStart = title.textContent.lastIndexOf("/") + 1;
  const lines = [
    { text: title.textContent.slice(0, nameStart), className: "overview-label subtitle", size: 0.65, offset: -0.7 },
    { text: title.textContent.slice(nameStart), className: "overview-label", size: 1, offset: 0.3 },
  ];
  for (const { text, className, size, offset } of lines) {
    const label = drawing.appendChild(document.createElementNS(canvas.namespaceURI, "text"));
    const centerY = height / 2 + offset * maxFontSize;
    label.textContent = text;
    label.setAttribute("class", className);
    label.setAttribute("transform", `${frame.getAttribute("transform")} translate(${width / 2} ${centerY})`);
    // A monospaced character is at most 0.65 times as wide as the font size.
    label.style.fontSize = Math.min(width / text.length / 0.65, maxFontSize * size) + "px";
  }
}

// Viewport

const viewport = { x: 0, y: 0, scale: 1 };
// Until the user pans, zooms or selects, a resize of the window fits the drawing again.
let hasUserInteracted = false;
let highlightedShapes = [];

function applyViewport() {
  drawing.setAttribute("transform", `translate(${viewport.x} ${viewport.y}) scale(${viewport.scale})`);
  canvas.classList.toggle("zoomed-out", viewport.scale < READABLE_SCALE);
  canvas.classList.toggle("overview", viewport.scale < OVERVIEW_SCALE);
}

function fitToBounds([x, y, width, height]) {
  const margin = 32;
  const available = canvas.getBoundingClientRect();
  viewport.scale = Math.min((available.width - margin) / width, (available.height - margin) / height, MAX_FIT_SCALE);
  viewport.x = available.width / 2 - (x + width / 2) * viewport.scale;
  viewport.y = available.height / 2 - (y + height / 2) * viewport.scale;
  applyViewport();
}

// computePaddedBounds returns the rectangle around shapeList, with extra padding at the top for a frame's title.
function computePaddedBounds(shapeList) {
  let left = Infinity, top = Infinity, right = 0, bottom = 0;
  for (const { bounds: [x, y, width, height] } of shapeList) {
    left = Math.min(left, x);
    top = Math.min(top, y);
    right = Math.max(right, x + width);
    bottom = Math.max(bottom, y + height);
  }
  return [left - 30, top - 50, right - left + 60, bottom - top + 80];
}

// fitToHighlight shows the highlighted shapes, or the whole drawing if there are none.
function fitToHighlight() {
  fitToBounds(highlightedShapes.length ? computePaddedBounds(highlightedShapes) : [0, 0, model.size.w, model.size.h]);
}

// zoomBy scales the drawing by factor, within the limits, around the canvas point (centerX, centerY).
function zoomBy(factor, centerX = canvas.clientWidth / 2, centerY = canvas.clientHeight / 2) {
  hasUserInteracted = true;
  const scale = Math.min(Math.max(viewport.scale * factor, MIN_SCALE), MAX_SCALE);
  const appliedFactor = scale / viewport.scale;
  viewport.x = centerX - (centerX - viewport.x) * appliedFactor;
  viewport.y = centerY - (centerY - viewport.y) * appliedFactor;
  viewport.scale = scale;
  applyViewport();
}

function isInViewport({ bounds: [x, y, width, height] }) {
  const left = viewport.x + x * viewport.scale;
  const top = viewport.y + y * viewport.scale;
  return left >= 0 && left + width * viewport.scale <= canvas.clientWidth &&
    top >= 0 && top + height * viewport.scale <= canvas.clientHeight;
}

// revealSelection shows all highlighted shapes or, if they would be too small to read, only selectedShape.
function revealSelection(selectedShape) {
  const previousViewport = { ...viewport };
  const wasReadable = viewport.scale >= READABLE_SCALE && isInViewport(selectedShape);
  fitToHighlight();
  if (viewport.scale >= READABLE_SCALE) return;
  if (wasReadable) {
    Object.assign(viewport, previousViewport);
    applyViewport();
  } else {
    fitToBounds(computePaddedBounds([selectedShape]));
    zoomBy(0.7);
  }
}

// Selection and search

function clearHighlight() {
  for (const element of canvas.querySelectorAll(".highlighted")) {
    element.classList.remove("highlighted", "upstream", "downstream", "selected");
  }
  canvas.classList.remove("has-highlight");
  panel.hidden = true;
  panel.replaceChildren();
  highlightedShapes = [];
}

// highlightShapes dims all shapes except those of shapeList, and shows the panel.
function highlightShapes(shapeList) {
  highlightedShapes = shapeList;
  hasUserInteracted = true;
  for (const shape of shapeList) shape.element.classList.add("highlighted");
  canvas.classList.add("has-highlight");
  panel.hidden = false;
  panel.scrollTop = 0;
}

// markReachable colors and returns the shapes that are reachable from start, where direction is "upstream" or
// "downstream". It follows one direction only, because start does not affect the other consumers of its producers.
function markReachable(start, direction) {
  const reachable = new Set([start]);
  for (const shape of reachable) {
    for (const { neighbor, arrowElement } of shape[direction]) {
      reachable.add(neighbor);
      arrowElement.classList.add("highlighted", direction);
      neighbor.element.classList.add(direction);
    }
  }
  return [...reachable].slice(1);
}

function selectShape(shape) {
  clearHighlight();
  const upstream = markReachable(shape, "upstream");
  const downstream = markReachable(shape, "downstream");
  shape.element.classList.add("selected");

  const { _behaviour: prediction, _instances: instances, _unobserved: readError, ...attributes } = shape.attrs ?? {};
  const publicAttributes = Object.entries(attributes).filter(([name]) => !name.startsWith("_"));
  appendElement(panel, "h2", shape.name);
  appendPropertyTable({
    type: shape.kind ?? "not declared",
    status: shape.status,
    "physical id": shape.physicalId,
    namespace: shape.namespace,
    source: shape.sourceLoc && [shape.sourceLoc.file, shape.sourceLoc.line].filter(Boolean).join(":"),
    unread: readError,
  });
  appendShapeList(`Affects ${downstream.length}`, downstream, "downstream");
  appendShapeList(`Depends on ${upstream.length}`, upstream, "upstream");
  appendPropertyTable(prediction, `At ${model.meta._behaviour?.traffic}`);
  appendPropertyTable(instances, "Instances");
  appendPropertyTable(Object.fromEntries(publicAttributes), "Attributes");
  highlightShapes([shape, ...upstream, ...downstream]);
}

// runSearch highlights the shapes whose name, kind, status and physical ID together contain every search term.
function runSearch() {
  clearHighlight();
  const terms = searchInput.value.toLowerCase().split(/\s+/).filter(Boolean);
  if (terms.length) {
    const matches = [...shapes.values()].filter((shape) => {
      const searchedText = [shape.name, shape.kind, shape.status, shape.physicalId].join(" ").toLowerCase();
      return terms.every((term) => searchedText.includes(term));
    });
    appendShapeList(matches.length === 1 ? "1 match" : `${matches.length} matches`, matches);
    highlightShapes(matches);
  }
  fitToHighlight();
}

// Side panel

// appendElement sets textContent and never innerHTML, so that no name from the graph is parsed as markup.
function appendElement(parent, tagName, textContent = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tagName), { textContent, className }));
}

function appendShapeList(heading, shapeList, headingClass) {
  appendElement(panel, "h3", heading, headingClass);
  const list = appendElement(panel, "ul");
  for (const shape of shapeList.slice(0, MAX_LISTED_SHAPES)) {
    const isInRoot = shape.name.startsWith(shape.stack + "/");
    const label = isInRoot ? shape.name.slice(shape.stack.length + 1) : shape.name;
    const button = appendElement(appendElement(list, "li"), "button", label);
    if (isInRoot) appendElement(button, "small", shape.stack);
    button.onclick = () => {
      selectShape(shape);
      revealSelection(shape);
    };
  }
  if (shapeList.length > MAX_LISTED_SHAPES) {
    appendElement(panel, "p", `and ${shapeList.length - MAX_LISTED_SHAPES} more`);
  }
}

// replacePlaceholder returns the text for a {$withheld} or {$ref} placeholder, and any other value unchanged.
function replacePlaceholder(value) {
  if (value?.$withheld) return `(${value.$withheld})`;
  if (!value?.$ref) return value;
  const targets = value.$ref.length ? value.$ref : ["(not in this view)"];
  return targets.map((target) => "→\u00a0" + target).join("\n");
}

function formatValue(value) {
  const replaced = replacePlaceholder(value);
  return typeof replaced === "string" ? replaced : JSON.stringify(value, (_, nested) => replacePlaceholder(nested), 1);
}

// appendPropertyTable lists the properties that are not undefined. It omits heading if there are none.
function appendPropertyTable(properties, heading) {
  const rows = Object.entries(properties ?? {}).filter(([, value]) => value !== undefined);
  if (rows.length && heading) appendElement(panel, "h3", heading);
  const table = appendElement(panel, "dl");
  for (const [name, value] of rows) {
    appendElement(table, "dt", name);
    appendElement(table, "dd", formatValue(value));
  }
}

function formatSummary() {
  const nodes = [...shapes.values()].filter((shape) => shape.id);
  const nodesByStatus = Object.groupBy(nodes.filter((node) => node.status), (node) => node.status);
  return [
    nodes.length === 1 ? "1 node" : `${nodes.length} nodes`,
    ...Object.entries(nodesByStatus).map(([status, statusNodes]) => `${statusNodes.length} ${status}`),
    model.meta.env && `workspace ${model.meta.env}`,
    model.meta.snapshot && `snapshot ${model.meta.snapshot.slice(0, 7)}`,
  ].filter(Boolean).join(", ");
}

// Event handlers

// lastPointerEvents holds the latest event of each pressed pointer, by pointer ID.
const lastPointerEvents = new Map();
let dragDistance = 0;
let pressedShape;

function measureDistance(firstEvent, secondEvent) {
  return Math.hypot(firstEvent.clientX - secondEvent.clientX, firstEvent.clientY - secondEvent.clientY);
}

function handlePointerDown(event) {
  hasUserInteracted = true;
  lastPointerEvents.set(event.pointerId, event);
  dragDistance = 0;
  pressedShape = shapes.get(event.target.closest(".node")?.id);
  canvas.setPointerCapture(event.pointerId);
}

// handlePointerMove pans with one pointer, and zooms with two.
function handlePointerMove(event) {
  const previous = lastPointerEvents.get(event.pointerId);
  if (!previous) return;
  const secondPointer = [...lastPointerEvents.values()].find((pointer) => pointer !== previous);
  lastPointerEvents.set(event.pointerId, event);
  dragDistance += measureDistance(event, previous);
  if (secondPointer) {
    zoomBy(measureDistance(event, secondPointer) / (measureDistance(previous, secondPointer) || 1));
    return;
  }
  viewport.x += event.clientX - previous.clientX;
  viewport.y += event.clientY - previous.clientY;
  applyViewport();
}

function handlePointerUp(event) {
  lastPointerEvents.delete(event.pointerId);
  if (dragDistance > MAX_CLICK_DISTANCE) return;
  if (!pressedShape) {
    clearHighlight();
    return;
  }
  selectShape(pressedShape);
  if (viewport.scale < OVERVIEW_SCALE || !highlightedShapes.every(isInViewport)) revealSelection(pressedShape);
}

function getWheelSensitivity(event) {
  if (event.deltaMode !== WheelEvent.DOM_DELTA_PIXEL) return 0.05;
  // Browsers report a pinch on a touchpad as a wheel event with ctrlKey and a small delta.
  return event.ctrlKey ? 0.01 : 0.002;
}

function handleWheel(event) {
  event.preventDefault();
  const { left, top } = canvas.getBoundingClientRect();
  zoomBy(Math.exp(-event.deltaY * getWheelSensitivity(event)), event.clientX - left, event.clientY - top);
}

function handleKeyDown(event) {
  if (event.key === "Escape") {
    searchInput.value = "";
    clearHighlight();
  } else if (event.target === searchInput) {
    if (event.key === "Enter") panel.querySelector("button")?.click();
  } else if (event.key === "/") {
    event.preventDefault();
    searchInput.focus();
    searchInput.select();
  }
}

canvas.onpointerdown = handlePointerDown;
canvas.onpointermove = handlePointerMove;
canvas.onpointerup = handlePointerUp;
canvas.onpointercancel = (event) => lastPointerEvents.delete(event.pointerId);
canvas.addEventListener("wheel", handleWheel, { passive: false });
document.getElementById("zoom-in").onclick = () => zoomBy(ZOOM_BUTTON_FACTOR);
document.getElementById("zoom-out").onclick = () => zoomBy(1 / ZOOM_BUTTON_FACTOR);
document.getElementById("zoom-to-fit").onclick = fitToHighlight;
document.onkeydown = handleKeyDown;
searchInput.oninput = runSearch;
window.onresize = () => {
  if (!hasUserInteracted) fitToHighlight();
};

canvas.querySelectorAll(".stack").forEach(addOverviewLabel);
document.getElementById("summary").textContent = formatSummary();
fitToHighlight();
