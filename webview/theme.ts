import { useEffect, useState } from "preact/hooks";
import type uPlot from "uplot";

/** A number that changes with the theme. A canvas cannot use the theme's CSS variables, so it must then be drawn anew. */
export function useTheme(): number {
  const [version, setVersion] = useState(0);
  useEffect(() => {
    const observer = new MutationObserver(() => setVersion((before) => before + 1));
    observer.observe(document.body, { attributes: true });
    return () => observer.disconnect();
  }, []);
  return version;
}

/** The present value of one of the colours that dashboard.css names. */
export function themeColour(name: string): string {
  return getComputedStyle(document.body).getPropertyValue(`--${name}`);
}

export function axisStyle(): uPlot.Axis {
  const font = `11px ${getComputedStyle(document.body).fontFamily}`;
  return { stroke: themeColour("muted"), font, ticks: { show: false }, gap: 4 };
}
