"""Page and image search. A provider's failure is returned as the response's `outcome`, not raised."""

from dataclasses import asdict

from websearch.errors import SearchFailedError
from websearch.evidence.schemas import ImageResult, ImageSearchResponse, PageResult, SearchRequest, SearchResponse
from websearch.gateway import Gateway


async def search_pages(gateway: Gateway, request: SearchRequest) -> SearchResponse:
    try:
        response = await gateway.search_web(request.build_query())
    except SearchFailedError as error:
        return SearchResponse(outcome=error.outcome, message=str(error))
    results = [PageResult(**asdict(result)) for result in response.results]
    return SearchResponse(
        outcome=response.outcome, provider=response.provider, message=response.message, results=results
    )


async def search_images(gateway: Gateway, request: SearchRequest) -> ImageSearchResponse:
    try:
        response = await gateway.search_web(request.build_query(images=True))
    except SearchFailedError as error:
        return ImageSearchResponse(outcome=error.outcome, message=str(error))
    results = [
        ImageResult(
            title=result.title,
            image_url=image.url,
            thumbnail_url=image.thumbnail_url,
            page_url=result.url,
            site=result.site,
            width=image.width,
            height=image.height,
        )
        for result in response.results
        if (image := result.image)
    ]
    return ImageSearchResponse(
        outcome=response.outcome, provider=response.provider, message=response.message, results=results
    )
