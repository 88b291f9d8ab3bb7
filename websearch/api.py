from ninja import Router

from lense.web.rest import ApiRequest, Bearer
from websearch.evidence import schemas
from websearch.evidence.fetch import fetch_urls
from websearch.evidence.gather import gather_claim_evidence
from websearch.evidence.info import get_capabilities
from websearch.evidence.search import search_images, search_pages
from websearch.gateway import Gateway

router = Router(auth=Bearer("web"), tags=["evidence"])


@router.post("/gather", response=schemas.GatherResponse)
async def gather_evidence(request: ApiRequest, body: schemas.GatherRequest) -> schemas.GatherResponse:
    """Search for a claim, read the results, and return exact quotes that bear on it, best first."""
    return await gather_claim_evidence(await Gateway.aload_for_caller(request.auth), body)


@router.post("/search", response=schemas.SearchResponse)
async def search_web(request: ApiRequest, body: schemas.SearchRequest) -> schemas.SearchResponse:
    """Search the web. A provider's failure is a 200 whose `outcome` names it."""
    return await search_pages(await Gateway.aload_for_caller(request.auth), body)


@router.post("/image-search", response=schemas.ImageSearchResponse)
async def search_for_images(request: ApiRequest, body: schemas.SearchRequest) -> schemas.ImageSearchResponse:
    """Search for images. Lense returns their URLs and downloads none."""
    return await search_images(await Gateway.aload_for_caller(request.auth), body)


@router.post("/fetch", response=schemas.FetchResponse)
async def fetch_pages(request: ApiRequest, body: schemas.FetchRequest) -> schemas.FetchResponse:
    """Read pages and PDFs as Markdown. Each URL comes back under `pages` or `failed`."""
    return await fetch_urls(await Gateway.aload_for_caller(request.auth), body)


@router.get("/info", response=schemas.WebCapabilities)
async def get_info(request: ApiRequest) -> schemas.WebCapabilities:
    """What you can do at the moment, and the limits."""
    return await get_capabilities(await Gateway.aload_for_caller(request.auth))
