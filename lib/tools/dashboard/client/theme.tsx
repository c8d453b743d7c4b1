import { useLayoutEffect, useState } from "preact/hooks";

const THEME_KEY = "berth-theme";

export function ThemePicker() {
  const [theme, setTheme] = useState(localStorage.getItem(THEME_KEY) ?? "system");
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem(THEME_KEY, theme);
  }, [theme]);
  return (
    <select class="plain" aria-label="Theme" value={theme} onChange={(event) => setTheme(event.currentTarget.value)}>
      <option value="system">System theme</option>
      <option value="light">Light</option>
      <option value="dark">Dark</option>
    </select>
  );
}
