// A figure can be enlarged, and downloaded as the picture that the page shows.

const enlarged = document.getElementById("enlarged");
enlarged.addEventListener("click", () => enlarged.close());

for (const button of document.querySelectorAll(".enlarge")) {
  const picture = button.querySelector("img");
  button.addEventListener("click", () => {
    const copy = enlarged.querySelector("img");
    copy.src = picture.src;
    copy.alt = picture.alt;
    enlarged.showModal();
  });

  // The link borrows the picture's data, so that the file holds each PNG only once.
  const download = button.closest(".item").querySelector("a.png");
  download.href = picture.src;
  download.hidden = false;
}
