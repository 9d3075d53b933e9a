// Figures, written as base/text.cpp writes them. What is unknown is empty.

function formatMs(ms) {
  if (ms == null) return "";
  if (ms >= 10000) return `${(ms / 1000).toFixed(1)} s`;
  return `${ms.toFixed(ms >= 100 ? 0 : ms >= 10 ? 1 : ms >= 0.1 ? 2 : 3)} ms`;
}

function formatShare(share) {
  if (share == null) return "";
  const roundsToAnEnd = (share > 0 && share < 0.01) || (share > 0.99 && share < 0.9995);
  return `${(share * 100).toFixed(roundsToAnEnd ? 1 : 0)}%`;
}

function withPrefix(amount, units) {
  if (amount == null) return "";
  let step = 0;
  for (; amount >= 999.5 && step + 1 < units.length; step++) amount /= 1000;
  return amount.toFixed(step > 0 && amount < 9.95 ? 1 : 0) + units[step];
}

const formatBytes = (bytes) => withPrefix(bytes, [" B", " kB", " MB", " GB", " TB"]);
const formatCount = (count) => withPrefix(count, ["", "k", "M", "G", "T"]);

function countOf(count, noun, plural = `${noun}s`) {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : plural}`;
}

const joined = (parts, separator = ", ") => parts.filter(Boolean).join(separator);
