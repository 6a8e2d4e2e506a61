// A slider shows one of its pictures. All of them were drawn in Python.
for (const slider of document.querySelectorAll(".slider")) {
  const input = slider.querySelector("input");
  const frames = slider.querySelectorAll("img");
  input.addEventListener("input", () => {
    frames.forEach((frame, i) => (frame.hidden = i !== input.valueAsNumber));
    const value = frames[input.valueAsNumber].dataset.value;
    slider.querySelector("output").textContent = value;
    input.setAttribute("aria-valuetext", value);
  });
}
