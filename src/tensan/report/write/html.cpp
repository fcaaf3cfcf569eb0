#include "tensan/report/write/html.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "tensan/base/text/text.h"
#include "tensan/report/finding.h"
#include "tensan/report/signature.h"
#include "tensan/report/write/style.h"

namespace tensan::reporting {
namespace {

std::string badge(std::string_view text, Tone tone) {
  return fmt::format(R"(<span class="badge {}">{}</span> )", class_of(tone), escape(text));
}

std::string heading_of(const Group& group) {
  constexpr std::array kTones = {Tone::kQuiet, Tone::kBad, Tone::kMiddling, Tone::kGood,
                                 Tone::kQuiet};
  std::string html = "<h3>";
  if (group.status != Status::kUncompared)
    html += badge(to_string(group.status), kTones[static_cast<size_t>(group.status)]);
  if (group.example.kind.severity == Severity::kWarning) html += badge("warning", Tone::kMiddling);
  return html + escape(title_of(group.example)) + "</h3>\n";
}

std::string origins_of(const Group& group, bool link_logs) {
  std::string html = fmt::format(R"(<p class="quiet">{} &middot; {})", escape(group.example.tool),
                                 internal::counted(static_cast<size_t>(group.count), "report"));
  std::string_view separator = " in ";
  for (const Origin& origin : group.seen_in) {
    html += separator;
    separator = ", ";
    html += link_logs ? link_to(origin.log, file_name(origin.log)) : escape(origin.log);
    if (origin.line > 0) html += fmt::format(":{}", origin.line);
  }
  return html + (group.example.is_cut_short ? " &middot; cut short" : "") + "</p>\n";
}

std::string source_of(const Group& group) {
  const Frame* culprit = culprit_of(group.example);
  if (group.source.lines.empty() || culprit == nullptr) return "";
  std::string html = R"(<pre class="stack">)";
  for (int64_t number = group.source.first_line; const std::string& line : group.source.lines) {
    const std::string text =
        fmt::format("<span class=\"quiet\">{:>5}</span>  {}\n", number, escape(line));
    html += number++ == culprit->line ? "<mark>" + text + "</mark>" : text;
  }
  return html + "</pre>\n";
}

std::string frames_of(std::span<const Frame> frames, size_t first_number) {
  std::string html = R"(<pre class="stack">)";
  for (size_t number = first_number; const Frame& frame : frames) {
    html += fmt::format("<span{}>#{} {}{}</span>\n", is_runtime(frame) ? R"( class="quiet")" : "",
                        number++, escape(place_of(frame)),
                        frame.repeated_frames > 0 ? " (repeats)" : "");
  }
  return html + "</pre>";
}

std::string stack_of(const Stack& stack, bool is_open) {
  constexpr size_t kShownFrames = 8;
  const std::string label = stack.is_python ? "in Python" : stack.label;
  const std::span<const Frame> frames = stack.frames;
  const size_t shown = std::min(kShownFrames, frames.size());
  std::string html =
      fmt::format("<details{}><summary>{}</summary>{}", is_open ? " open" : "",
                  label.empty() ? "stack" : escape(label), frames_of(frames.first(shown), 0));
  if (shown < frames.size()) {
    html += fmt::format(R"(<details><summary class="quiet">{}</summary>{}</details>)",
                        internal::counted(frames.size() - shown, "outer frame"),
                        frames_of(frames.subspan(shown), shown));
  }
  return html + "</details>\n";
}

std::string details_of(const Group& group) {
  constexpr size_t kOpenStacks = 2;
  const Finding& finding = group.example;
  std::string html;
  const auto add_line = [&](std::string_view label, std::string_view text) {
    if (!text.empty()) html += fmt::format("<p>{}: <code>{}</code></p>\n", label, escape(text));
  };
  if (!finding.message.empty()) html += "<pre>" + escape(finding.message) + "</pre>\n";
  add_line("Call", finding.call);
  add_line("Input", finding.input);
  for (const std::string& command : finding.replay) {
    html += fmt::format(
        "<p>{}</p><pre class=\"command\">{}</pre>\n",
        &command == finding.replay.data() ? "To reproduce it:" : "Or, in the same build:",
        escape(command));
  }
  html += source_of(group);
  if (!finding.hint.empty()) html += "<p>Hint: " + escape(finding.hint) + "</p>\n";
  for (size_t i = 0; i < finding.stacks.size(); ++i)
    html += stack_of(finding.stacks[i], i < kOpenStacks);
  return html;
}

}  // namespace

std::string_view class_of(Tone tone) {
  constexpr std::array kClasses = {"good", "bad", "middling", "quiet"};
  return kClasses[static_cast<size_t>(tone)];
}

// A leading "./" keeps the path from being read as a URL scheme or a host.
std::string link_to(std::string_view path, std::string_view text) {
  return fmt::format(R"(<a href="./{}">{}</a>)", escape(path), escape(text));
}

void begin_page(std::string_view title, std::string_view verdict, Tone tone, const Output& out) {
  out(fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{0}: {1}</title>
<style>{2}</style>
</head>
<body>
<h1 class="{3}">{0}: {1}</h1>
)",
                  escape(title), escape(verdict), kStyleSheet, class_of(tone)));
}

void end_page(const Output& out) { out("</body>\n</html>\n"); }

void write_findings(const GroupList& groups, bool link_logs, const Output& out) {
  for (const Group& group : groups) {
    out(fmt::format("<article id=\"{}\">\n{}{}</article>\n", escape(group.fingerprint),
                    heading_of(group),
                    group.is_present() ? origins_of(group, link_logs) + details_of(group) : ""));
  }
}

void write_html(const GroupList& groups, const Output& out) {
  const bool has_error = std::ranges::any_of(groups, &Group::is_present_error);
  const bool has_finding = std::ranges::any_of(groups, &Group::is_present);
  begin_page("tensan report", totals_of(groups),
             has_error ? Tone::kBad : (has_finding ? Tone::kMiddling : Tone::kGood), out);
  write_findings(groups, /*link_logs=*/false, out);
  end_page(out);
}

}  // namespace tensan::reporting
