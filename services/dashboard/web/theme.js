// Light or dark: the system's, until the user chooses.

import { byId } from "./dom.js";

const CHOICE = "sluice-theme";

export function startTheme() {
  const root = document.documentElement.dataset;
  const system = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  const apply = () => (root.theme = localStorage.getItem(CHOICE) ?? "");
  byId("theme").addEventListener("click", () => {
    const other = (root.theme || system()) === "dark" ? "light" : "dark";
    // Choosing what the system has goes back to following it.
    if (other === system()) localStorage.removeItem(CHOICE);
    else localStorage.setItem(CHOICE, other);
    apply();
  });
  apply();
}
