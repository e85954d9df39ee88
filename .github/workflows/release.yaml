# Publishes the image and the chart for a tag such as v1.2.3. The settings it needs are in docs/testing.md.
name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: ci
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      REGISTRY: ${{ vars.REGISTRY }}
      REGISTRY_PATH: ${{ vars.REGISTRY_PATH }}
      IMAGE: ${{ vars.REGISTRY }}/${{ vars.REGISTRY_PATH }}/crd-guard
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check the settings and the tag
        run: |
          : "${REGISTRY:?set the repository variable REGISTRY}"
          : "${REGISTRY_PATH:?set the repository variable REGISTRY_PATH}"
          version=$(jq -r .version package.json)
          if [[ $GITHUB_REF_NAME != "v$version" ]]; then
            echo "The tag is $GITHUB_REF_NAME, but package.json has version $version." >&2
            exit 1
          fi
          echo "VERSION=$version" >> "$GITHUB_ENV"
      - uses: azure/setup-helm@v4
      - uses: docker/setup-buildx-action@v3
      # Helm reads the same credentials.
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ secrets.REGISTRY_USERNAME }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - name: Publish the image
        uses: docker/build-push-action@v6
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ env.IMAGE }}:${{ env.VERSION }}
          labels: |
            org.opencontainers.image.version=${{ env.VERSION }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
      - name: Publish the chart, pointing at that image
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' charts/crd-guard/values.yaml
          helm package charts/crd-guard --version "$VERSION" --app-version "$VERSION"
          helm push "crd-guard-$VERSION.tgz" "oci://$REGISTRY/$REGISTRY_PATH/charts"
