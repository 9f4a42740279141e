// ECharts, in the page's theme.

import { createContext, render } from "preact";
import { useContext, useLayoutEffect, useRef } from "preact/hooks";

import { figure } from "./figures.js";
import { html, Page, usePage } from "./ui.js";

const WIDE_RANGE = 1000;

export const Colors = createContext();

export function themeColors() {
  const probe = document.head.appendChild(document.createElement("span"));
  const read = (name) => {
    probe.style.color = `var(--${name})`;
    return [name, getComputedStyle(probe).color];
  };
  const colors = Object.fromEntries(["text", "faint", "line", "card", "link", "good", "warn", "bad"].map(read));
  probe.remove();
  return colors;
}

// `option` takes the theme's colours. `tip` returns what to render, since ECharts would take a string for HTML.
export function Chart({ description, option, onClick, tip, size = "" }) {
  const [node, instance, colors, page] = [useRef(), useRef(), useContext(Colors), usePage()];
  useLayoutEffect(() => {
    instance.current = echarts.init(node.current);
    const observer = new ResizeObserver(() => node.current.clientWidth !== instance.current.getWidth() && instance.current.resize());
    observer.observe(node.current);
    return () => (observer.disconnect(), instance.current.dispose());
  }, []);
  useLayoutEffect(() => {
    const formatter = (points) => {
      const content = document.createElement("div");
      render(html`<${Page.Provider} value=${page}><div class="tip">${tip([points].flat()[0])}</div><//>`, content);
      return content;
    };
    const settings = option(colors);
    const look = { backgroundColor: colors.card, borderColor: colors.line, textStyle: { color: colors.text } };
    const tooltip = { show: Boolean(tip), confine: true, formatter, ...look, ...settings.tooltip };
    instance.current.setOption({ animation: false, ...settings, tooltip }, { replaceMerge: ["series"] });
    instance.current.off("click");
    if (onClick) instance.current.on("click", onClick);
  });
  return html`<div class="chart ${size}" role="img" aria-label=${description} ref=${node} />`;
}

export function axis(colors, more = {}) {
  return {
    type: "value",
    nameTextStyle: { color: colors.faint },
    splitLine: { lineStyle: { color: colors.line } },
    axisLine: { show: false },
    axisTick: { show: false },
    ...more,
    axisLabel: { color: colors.faint, hideOverlap: true, ...more.axisLabel },
  };
}

export const attemptAxis = (colors, total, more = {}) =>
  axis(colors, { min: 0, max: Math.max(total, 1), minInterval: 1, splitLine: { show: false }, ...more });

export const below = (name) => ({ name, nameLocation: "middle", nameGap: 26 });

// A scale that suits these scores: `place` puts one on it, and `settings` are its axis's. Where they span orders of
// magnitude it is logarithmic on either side of zero, with the powers of ten at whole numbers.
export function scaleFor(scores) {
  const sizes = scores.map(Math.abs).filter(Boolean);
  const [least, most] = [sizes.reduce((a, b) => Math.min(a, b), Infinity), sizes.reduce((a, b) => Math.max(a, b), 0)];
  if (most < WIDE_RANGE * least) {
    const [low, high] = [scores.reduce((a, b) => Math.min(a, b), Infinity), scores.reduce((a, b) => Math.max(a, b), -Infinity)];
    // ECharts rounds its ticks to ten decimals or so, so the axis counts in a unit near the scores' size.
    const unit = most ? 10 ** Math.floor(Math.log10(most)) : 1;
    const digits = high > low ? Math.min(12, Math.max(4, Math.ceil(Math.log10(most / (high - low))) + 3)) : 6;
    const formatter = (tick) => figure(tick * unit, digits);
    return { isLog: false, place: (score) => score / unit, settings: { scale: true, minInterval: 0, axisLabel: { formatter } } };
  }
  const base = Math.floor(Math.log10(least)) - 1;
  const place = (score) => score && Math.sign(score) * (Math.log10(Math.abs(score)) - base);
  const formatter = (tick) => (tick ? `${tick < 0 ? "-" : ""}1e${Math.abs(tick) + base}` : "0");
  return { isLog: true, place, settings: { scale: true, minInterval: 1, axisLabel: { formatter } } };
}
