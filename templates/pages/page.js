"use strict";
// The selected filters are stored in the URL's fragment, so that a filtered view can be linked to.
const form = document.getElementById("filters");
if (form) {
  const selects = [...form.querySelectorAll("select")];
  const tiles = [...document.querySelectorAll(".tiles button")];
  const rows = [...document.getElementById("rows").children].map((element) => ({
    element,
    valuesByFilter: new Map(selects.map(({ name }) => [name, JSON.parse(element.dataset[name])])),
  }));

  const listActiveFilters = () => selects.filter((select) => select.value);

  const applyFilters = () => {
    const activeFilters = listActiveFilters();
    let visibleCount = 0;
    for (const { element, valuesByFilter } of rows) {
      element.hidden = !activeFilters.every(({ name, value }) => valuesByFilter.get(name).includes(value));
      if (!element.hidden) visibleCount++;
    }
    for (const tile of tiles) tile.setAttribute("aria-pressed", form.elements[tile.name].value === tile.value);
    form.querySelector("output").textContent = `${visibleCount} of ${rows.length}`;
    document.getElementById("no-matches").hidden = visibleCount > 0;
  };

  const handleFilterChange = () => {
    applyFilters();
    const parameters = new URLSearchParams(listActiveFilters().map(({ name, value }) => [name, value]));
    history.replaceState(null, "", "#" + parameters);
  };

  const loadFiltersFromFragment = () => {
    const parameters = new URLSearchParams(location.hash.slice(1));
    for (const select of selects) {
      const value = parameters.get(select.name) ?? "";
      // A value that is not on this page gets its own option, so that it matches no row instead of every row.
      if (![...select.options].some((option) => option.value === value)) select.add(new Option(value, value));
      select.value = value;
    }
    applyFilters();
  };

  form.addEventListener("change", handleFilterChange);
  form.addEventListener("reset", (event) => {
    event.preventDefault();
    for (const select of selects) select.value = "";
    handleFilterChange();
  });
  for (const tile of tiles) {
    tile.addEventListener("click", () => {
      const select = form.elements[tile.name];
      select.value = select.value === tile.value ? "" : tile.value;
      handleFilterChange();
    });
  }
  addEventListener("hashchange", loadFiltersFromFragment);
  form.hidden = false;
  loadFiltersFromFragment();
}
