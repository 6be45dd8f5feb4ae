// The theme sends each search query to a worker. This script first writes it as the index writes its words, which
// hooks/search_terms.py and the separator in mkdocs.yml define.

function asIndexed(query) {
  return query
    .replace(/(?<![\w-])--[a-z][\w-]*/g, (flag) => flag.replaceAll("-", "\u2010")) // A "-" would exclude the word.
    .replace(/\bsolitaire_(env|agents)(\.[a-z]\w*)*\.(?=\w)/g, "") // The reference omits a name's package.
    .replace(/(?<![A-Z]\w*)\.(?!(?:gz|jsonl?|py|toml|zip)\b)/g, " ");
}

const sendToWorker = Worker.prototype.postMessage;

Worker.prototype.postMessage = function (message) {
  const isQuery = typeof message.data === "string";
  sendToWorker.call(this, isQuery ? { ...message, data: asIndexed(message.data) } : message);
};
