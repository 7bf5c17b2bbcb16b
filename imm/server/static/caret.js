// Editing a text box at its caret, as a keyboard would.

const words = new Intl.Segmenter(undefined, { granularity: "word" });

// The box's text, cut at the caret, or at the end of the word that the caret is in.
export function aroundCaret({ value, selectionEnd }) {
  const word = words.segment(value).containing(selectionEnd);
  const cut = word?.isWordLike && word.index < selectionEnd ? word.index + word.segment.length : selectionEnd;
  return { before: value.slice(0, cut), after: value.slice(cut) };
}

// Turns the beginning of the box's text from `before` into `wanted`, in one step that Ctrl+Z undoes.
export function rewrite(box, before, wanted) {
  let same = 0;
  for (const character of before) {
    if (!wanted.startsWith(character, same)) break;
    same += character.length;
  }
  box.blur(); // or the step would be undone together with the typing before it
  box.focus();
  box.setSelectionRange(same, before.length);
  document.execCommand("insertText", false, wanted.slice(same)); // no newer call keeps the history of edits
}
