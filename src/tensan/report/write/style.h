#pragma once

#include <string_view>

namespace tensan::reporting {

inline constexpr std::string_view kStyleSheet = R"css(
:root {
  color-scheme: light dark;
  --ink: #1c2128; --faint: #59636e; --paper: #fff; --panel: #f5f7f9; --rule: #d4dae0; --link: #0a5dc2;
  --good: #14692e; --good-wash: #e1f5e6; --bad: #b3201a; --bad-wash: #fde8e6;
  --middling: #7a5200; --middling-wash: #fdf3d0;
}
@media (prefers-color-scheme: dark) {
  :root {
    --ink: #e4e9ee; --faint: #9aa4af; --paper: #12161b; --panel: #1b2128; --rule: #363e47; --link: #6cb0ff;
    --good: #6fd58a; --good-wash: #14301d; --bad: #ff8f87; --bad-wash: #411a18;
    --middling: #e8c35a; --middling-wash: #372d10;
  }
}
body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);
  max-width: 78rem; margin: 0 auto; padding: 1.2rem; }
a { color: var(--link); }
h1 { font-size: 1.5rem; margin: 0 0 .6rem; padding: .7rem 1rem; border-radius: 6px; }
h2 { font-size: 1.15rem; margin: 1.8rem 0 .5rem; }
h3 { font-size: 1rem; margin: 0; overflow-wrap: anywhere; }
p { margin: .4rem 0; overflow-wrap: anywhere; }
pre, code { font: 13px/1.45 ui-monospace, monospace; }
pre { margin: .4rem 0; padding: .5rem .7rem; border-radius: 4px; background: var(--panel);
  white-space: pre-wrap; overflow-wrap: anywhere; }
summary { cursor: pointer; margin-top: .3rem; }
mark { display: block; color: inherit; background: var(--middling-wash); }
.good { color: var(--good); background: var(--good-wash); }
.bad { color: var(--bad); background: var(--bad-wash); font-weight: 600; }
.middling { color: var(--middling); background: var(--middling-wash); }
.quiet, .quiet a { color: var(--faint); }
.badge { padding: .1rem .5rem; border-radius: 1rem; font-size: .8rem; border: 1px solid; white-space: nowrap; }
.command { user-select: all; border-left: 3px solid var(--link); }
.stack { white-space: pre; overflow-x: auto; }
article { border: 1px solid var(--rule); border-radius: 6px; padding: .7rem 1rem; margin: .7rem 0; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums; }
th, td { border: 1px solid var(--rule); padding: .2rem .5rem; text-align: left; }
th { white-space: nowrap; }
.wide tr:first-child th { writing-mode: vertical-rl; text-align: right; vertical-align: middle; padding: .5rem .2rem; }
td a { color: inherit; }
.counts td { text-align: right; }
.counts td[colspan] { text-align: left; }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(19rem, 1fr)); gap: .7rem; }
.cards article { margin: 0; }
svg { width: 100%; height: auto; }
svg text { font-size: 11px; fill: var(--faint); }
.axis { fill: none; stroke: var(--rule); }
.curve { fill: none; stroke: var(--link); stroke-width: 2; }
meter { width: 7rem; margin-left: .4rem; }
)css";

}  // namespace tensan::reporting
