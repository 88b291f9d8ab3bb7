const container = document.getElementById("calls");

// With a validator, Swagger UI would send the document's URL to swagger.io.
SwaggerUIBundle({ domNode: container, url: container.dataset.schema, validatorUrl: null, defaultModelsExpandDepth: 0 });

// Swagger UI leaves its fields without labels, and its examples unreachable by keyboard.
new MutationObserver(() => {
  for (const field of container.querySelectorAll(".opblock :is(input, textarea, select):not([aria-label])")) {
    field.ariaLabel = field.closest("tr")?.querySelector(".parameter__name")?.textContent ?? "Request body";
  }
  for (const example of container.querySelectorAll("pre.microlight:not([tabindex])")) example.tabIndex = 0;
}).observe(container, { childList: true, subtree: true });
